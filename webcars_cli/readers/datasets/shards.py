"""WebDataset tars, and img2dataset's folders: each picture beside small files that describe it."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import groupby, islice
from pathlib import Path

from ...errors import InputError, Rejected
from ...imaging.decode import named_as_image, read_capped
from ...reasons import Reason
from ...records import Candidate
from ..archives import Member, members
from ..arrow import parquet_records
from ..rows import TableRow, record_row, with_aliases
from .offering import Packed, Request, row_candidate

SIDECARS = (".json", ".cls")
_LOOKED_AT = 50  # files at the start of a tar


def folder_shards(root: Path) -> list[Path]:
    """Return the shards of a folder that img2dataset wrote as files. It also leaves empty ones, and `_tmp`."""
    folders = sorted(entry for entry in root.iterdir() if entry.is_dir() and not entry.name.startswith((".", "_tmp")))
    filled = [folder for folder in folders if os.access(folder, os.R_OK) and any(folder.iterdir())]
    return filled if all(one.name.isdecimal() and any(one.glob(f"{one.name}*.json")) for one in filled) else []


def is_shard(tar: Path) -> bool:
    """Return whether a tar starts with pictures that have sidecars, or are merely numbered, and in no folders."""
    first = list(islice(members(tar), _LOOKED_AT))
    pictures = [member for member in first if named_as_image(member.name)]
    keys = Counter(_key(member) for member in first if member.name.endswith(SIDECARS))
    is_flat = all(len(member.parts) == 1 and not member.within for member in first)
    return is_flat and all(_key(member) in keys or _key(member).isdecimal() for member in pictures[:-1] or pictures)


def read_shard(shard: Path, split: str | None, request: Request) -> Iterator[Packed]:
    loose = (Member((), (file.name,), partial(read_capped, file)) for file in sorted(shard.glob("[!.]*")))
    for key, sample in groupby(loose if shard.is_dir() else members(shard), _key):
        parts = {member.name: member.read() for member in sample}
        for name in filter(named_as_image, parts):
            described, label = (parts.get(key + suffix) for suffix in SIDECARS)
            try:
                about = dict(json.loads(described if isinstance(described, bytes) else b"{}"))
            except (ValueError, TypeError) as error:
                raise InputError(f"{shard}/{key}.json is not a JSON object.") from error
            about["cls"] = label.decode(errors="replace") if isinstance(label, bytes) else None
            row = record_row(shard / name, 1, about)
            yield _candidate(row, f"{shard}/{row.get('file_name') or name}", split, request), parts[name]
    if (log := shard.with_suffix(".parquet")).is_file():
        for line, about in enumerate(parquet_records(log), 1):
            if about.get("status") not in (None, "success") and about.get("url"):
                failure = Rejected(Reason.NOT_DOWNLOADED, str(about.get("error_message")))
                yield _candidate(record_row(log, line, about), str(log), split, request), failure


def _key(member: Member) -> str:
    return member.name.rpartition(".")[0]


def _candidate(row: TableRow, place: str, split: str | None, request: Request) -> Candidate:
    row.cells.setdefault("url", "")  # so that no other column is taken for it
    (row,) = with_aliases([row])
    category = row.get("category") or row.get("caption") or row.get("cls") or "negative" * (not request.needs_category)
    if not category:
        raise InputError(
            f"{place} has no category. Run img2dataset with --save_additional_columns '[\"category\"]', "
            "or pack the pictures in category folders."
        )
    given = {column: cell for column, cell in row.cells.items() if cell} | {"category": category}
    return row_candidate(TableRow(row.file, row.line, given), row.get("url") or place, "img2dataset", split)
