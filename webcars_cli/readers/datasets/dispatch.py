"""Choosing the reader for what the user gave."""

import os
from pathlib import Path

from ...choices import Role
from ...errors import InputError
from ...records import Candidate
from ..archives import PARQUET, archive_kind, stem
from ..arrow import parquet_holds_pictures
from ..columns import ORIGIN_COLUMNS, is_train_of, split_named
from ..tables import load_rows, read_table
from .folders import read_folder
from .offering import Offering, Request, in_train_spelling
from .packs import read_packs
from .records import list_rows, read_objects


def holds_images(path: Path) -> bool:
    """Return whether this is something to import, not a name or a list of names to crawl."""
    if not os.path.isfile(path) or _is_pack(path):
        return os.path.isdir(path) or os.path.isfile(path)
    rows = load_rows(path)
    return bool(rows and rows[0].cells.keys() & ORIGIN_COLUMNS)


def read_dataset(given: object, request: Request) -> Offering:
    """Read a folder, a table, an archive or a shard, given its absolute path; or else a Python object."""
    offering = _read_path(given, request) if isinstance(given, Path) else read_objects(given, request)
    own_split = _own_split(given) if isinstance(given, Path) else None

    def placed(candidate: Candidate) -> Candidate | None:
        """Only training pictures have splits, and a train split is no part of a test set."""
        if request.role is Role.TRAIN:
            return candidate._replace(split=own_split) if own_split and not candidate.split else candidate
        if request.role is Role.TEST and candidate.split == "train" != own_split:
            offering.passed_over["pictures of the train split"] += 1
            return None
        return candidate._replace(split=None)

    offering.listed = list(filter(None, map(placed, in_train_spelling(offering.listed))))
    offering.packed = ((kept, body) for candidate, body in offering.packed if (kept := placed(candidate)))
    return offering


def _read_path(path: Path, request: Request) -> Offering:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    offering = read_folder(path, request) if path.is_dir() else Offering()
    if _is_pack(path):
        offering.packs, offering.packed = [path], read_packs([path], path, request, offering)
    elif not path.is_dir():
        list_rows(read_table(path, ORIGIN_COLUMNS), _own_split(path), "table", request, offering)
    return offering


def _is_pack(path: Path) -> bool:
    kind = archive_kind(path)
    return parquet_holds_pictures(path) if kind == PARQUET else kind is not None


def _own_split(path: Path) -> str | None:
    """Return the split that the source is named as, if another lies beside it: `test` alone may mean anything."""

    def name(entry: Path) -> str:
        return entry.name if entry.is_dir() else stem(entry.name)

    if not (split := split_named(own := name(path))):
        return None
    beside = (name(entry) for entry in path.parent.iterdir() if entry.is_dir() == path.is_dir())
    return split if any(is_train_of(own, other) or is_train_of(other, own) for other in beside) else None
