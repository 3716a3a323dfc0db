"""Rows of a table or of Python's own: paths and URLs, or the pictures themselves."""

import hashlib
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, tee, zip_longest
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from PIL import Image

from ...errors import InputError, Rejected
from ...imaging.decode import open_image, read_capped
from ...reasons import Reason
from ..arrow import Record, arrow_records, picture_column
from ..columns import KEY_COLUMN, ORIGIN_COLUMNS, count_known, split_named, split_word
from ..local import OriginFinder
from ..rows import TableRow, record_row, with_aliases
from ..tables import from_records, require_columns
from .offering import IN_MEMORY, Offering, Packed, Request, row_candidate

_ROWS = Path(IN_MEMORY)  # its folder is the current one, where relative paths start


def list_rows(rows: Iterable[TableRow], split: str | None, source: str, request: Request, into: Offering) -> None:
    """Add the files and URLs that the rows name."""
    origin_of, has_folds = OriginFinder(), False
    for row in rows:
        has_folds |= row.cells.get("split", "").isdecimal()
        if _is_labelled(row, split, request, into):
            into.listed.append(row_candidate(row, origin_of(row), source, split))
            if description := row.words("description"):
                into.descriptions[row.category] = description
    into.notes += ["The split column holds numbers, so it was not read. Write train, val and test there."] * has_folds


def read_pictures(
    records: Iterable[Record], file: Path, split: str | None, request: Request, into: Offering
) -> Iterator[Packed]:
    """Yield the pictures of records whose first value is one."""
    firsts, rests = tee(iter(record.items()) for record in records)
    origin_of, seen = OriginFinder(), Counter[str]()
    cells = (next(items)[1] for items in firsts)
    rows = with_aliases(record_row(file, line, {**dict(items), "path": ""}) for line, items in enumerate(rests, 1))
    for cell, row in zip(cells, rows, strict=True):
        if KEY_COLUMN not in row.cells and request.needs_category:
            raise InputError(f"{file} needs a column named '{KEY_COLUMN}' or 'label'.")
        if not _is_labelled(row, split, request, into):
            continue
        path, body = _path_and_body(cell)
        if body is None and path:
            origin = origin_of(TableRow(file, row.line, {"path": path}))
            yield row_candidate(row, origin, "records", split), read_capped(Path(origin))
            continue
        name = PureWindowsPath(path or row.get("file_name") or "").name or f"row-{row.line - 1}"
        if file == _ROWS:  # two calls may use one name for different pictures
            name = (
                f"{split or 'rows'}/{hashlib.sha256(body if isinstance(body, bytes) else b'').hexdigest()[:12]}/{name}"
            )
        seen[name] += 1
        origin = f"{file}/{name}" if seen[name] == 1 else f"{file}/{seen[name]}/{name}"
        yield row_candidate(row, origin, "records", split), Rejected(Reason.EMPTY) if body is None else body


def read_objects(given: Any, request: Request) -> Offering:
    """Read a data frame, an Arrow table, a Hugging Face data set or records; or a dictionary of those by split."""
    parts: dict[str | None, Any] = {None: given}
    if (
        isinstance(given, Mapping)
        and all(isinstance(cells, list) for cells in given.values())
        and count_known(list(given))
    ):
        parts = {None: [dict(zip(given, cells, strict=True)) for cells in zip_longest(*given.values())]}
    elif isinstance(given, Mapping):
        if not all(isinstance(name, str) and split_named(name) for name in given):
            raise InputError(f"A dictionary's keys must be train, val or test, not: {', '.join(map(str, given))}.")
        parts = dict(given)
    offering, packs = Offering(), []
    for name, part in parts.items():
        split = split_named(name or str(getattr(part, "split", "")) * hasattr(part, "features"))
        records, has_pictures = _records(part)
        if has_pictures:
            packs.append(read_pictures(records, _ROWS, split, request, offering))
        else:
            rows = require_columns(from_records(enumerate(records, 1), _ROWS), _ROWS, ORIGIN_COLUMNS)
            list_rows(rows, split, "records", request, offering)
    offering.packed = chain.from_iterable(packs)
    return offering


def _records(part: Any) -> tuple[Iterable[Record], bool]:
    """Return the rows as dictionaries, and whether each begins with a picture. None of these libraries is imported."""
    if hasattr(part, "features") and hasattr(part, "with_format") and part.features:
        schema = part.features.arrow_schema
        return arrow_records(part.with_format("arrow").iter(64), schema), picture_column(schema) is not None
    if hasattr(part, "to_batches"):
        return arrow_records(part.to_batches(64), part.schema), picture_column(part.schema) is not None
    if hasattr(part, "notna"):  # pandas has several kinds of missing value
        part = part.reset_index(drop=not part.index.name or part.index.name in part)
        part = part.astype(object).where(part.notna(), None).to_dict("records")
    elif hasattr(part, "to_dicts"):
        part = part.to_dicts()
    records = list(part) if isinstance(part, Iterable) else [part]
    records = [
        {"image": row[0], "label": row[1]} if isinstance(row, tuple) and len(row) == 2 else row for row in records
    ]
    if not all(isinstance(record, Mapping) for record in records):
        raise InputError("Give a path, a data frame, a Hugging Face data set, or a list of dictionaries.")
    column = next((name for record in records for name, cell in record.items() if _is_picture(cell)), None)
    return ([{column: None, **record} for record in records] if column else records), column is not None


def _is_picture(cell: object) -> bool:
    is_array = isinstance(cell, np.ndarray) and cell.ndim in (2, 3)
    return is_array or isinstance(cell, bytes | Image.Image) or (isinstance(cell, dict) and "bytes" in cell)


def _path_and_body(cell: Any) -> tuple[str | None, bytes | Rejected | None]:
    if isinstance(cell, dict):
        return cell.get("path"), cell["bytes"]
    if isinstance(cell, str | Path):
        return str(cell), None
    if not isinstance(cell, np.ndarray | Image.Image):
        return None, cell if isinstance(cell, bytes) else None
    name, data = getattr(cell, "filename", None), io.BytesIO()
    try:
        open_image(Image.fromarray(cell) if isinstance(cell, np.ndarray) else cell).save(data, "PNG", compress_level=1)
    except (OSError, TypeError, ValueError) as error:
        return name, Rejected(Reason.CORRUPT, str(error))
    return name, data.getvalue()


def _is_labelled(row: TableRow, split: str | None, request: Request, into: Offering) -> bool:
    """Return False for a row with no label in a data frame or a held-out split. In any other it is an error."""
    if not request.needs_category:
        row.cells[KEY_COLUMN] = row.get(KEY_COLUMN) or "negative"
    may_lack = row.file == _ROWS or (split_word(row.get("split") or "") or split) in ("val", "test")
    is_unlabelled = may_lack and not row.get(KEY_COLUMN)
    into.unfiled += is_unlabelled
    return not is_unlabelled
