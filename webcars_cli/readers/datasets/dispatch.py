"""Choosing the reader for what the user gave."""

import os
from collections.abc import Iterator
from pathlib import Path

from ...errors import InputError
from ..archives import PARQUET, archive_kind, stem
from ..arrow import parquet_holds_pictures
from ..columns import ORIGIN_COLUMNS, split_named
from ..tables import load_rows, read_table
from .folders import read_folder
from .offering import Offering, Packed, Request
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
    if not isinstance(given, Path):
        return read_objects(given, request)
    if not given.exists():
        raise InputError(f"There is no file or folder {given}.")
    offering = read_folder(given, request) if given.is_dir() else Offering()
    split = _own_split(given)
    if _is_pack(given):
        offering.packs, offering.packed = [given], read_packs([given], given, request, offering)
    elif not given.is_dir():
        list_rows(read_table(given, ORIGIN_COLUMNS), split, "table", request, offering)
    if split:
        offering.listed = [candidate._replace(split=candidate.split or split) for candidate in offering.listed]
        offering.packed = _in_split(iter(offering.packed), split)
    return offering


def _is_pack(path: Path) -> bool:
    kind = archive_kind(path)
    return parquet_holds_pictures(path) if kind == PARQUET else kind is not None


def _own_split(path: Path) -> str | None:
    """Return the split that the source is named as, if another split lies beside it: `test` alone may mean anything."""

    def named(entry: Path) -> str | None:
        return split_named(entry.name if entry.is_dir() else stem(entry.name))

    if not (own := named(path)):
        return None
    alike = (entry for entry in path.parent.iterdir() if entry.is_dir() == path.is_dir())
    return own if set(map(named, alike)) - {own, None} else None


def _in_split(packed: Iterator[Packed], split: str) -> Iterator[Packed]:
    return ((candidate._replace(split=candidate.split or split), body) for candidate, body in packed)
