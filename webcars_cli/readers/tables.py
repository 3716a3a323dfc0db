"""Reading tables as people save them."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from ..errors import InputError
from .archives import PARQUET, archive_kind
from .arrow import parquet_records
from .columns import KEY_COLUMN, column_name, count_known, split_named
from .rows import TableRow, record_row, with_aliases
from .text import read_table_file, texts_of

SEPARATORS = ",;\t|"
_JSON_START = re.compile(r"[^\s,\[\]\ufeff]")
_HEADER_WITHIN = 50  # lines
_RULE = re.compile(r":?-{3,}:?")  # under a Markdown table's header
_GUARDED = re.compile(r"'[=+\-@]")  # as our own CSV files keep text from being run as a formula


def load_rows(path: Path) -> list[TableRow] | None:
    """Return the rows of a CSV, JSON Lines, workbook or parquet table; None for text that is no table."""
    if archive_kind(path) == PARQUET:
        return from_records(enumerate(parquet_records(path), 1), path)
    return parse_rows(texts_of(read_table_file(path), path), path)


def parse_rows(sheets: Mapping[str, str], path: Path) -> list[TableRow] | None:
    """Return the rows of the one sheet that has a header, or of several that are named as splits."""
    tables = {name: rows for name, text in sheets.items() if (rows := _parse(text, path)) is not None}
    if len(tables) < 2:
        return next(iter(tables.values()), None)
    if not all(map(split_named, tables)):
        raise several_sheets(path, tables)
    for name, rows in tables.items():
        for row in rows:
            row.cells["split"] = row.get("split") or split_named(name) or ""
    return [row for rows in tables.values() for row in rows]


def several_sheets(path: Path, names: Iterable[str]) -> InputError:
    return InputError(f"{path} has several sheets that could be meant: {', '.join(names)}. Save one on its own.")


def read_table(path: Path, *needs: tuple[str, ...]) -> list[TableRow]:
    return require_columns(load_rows(path), path, *needs)


def require_columns(rows: list[TableRow] | None, path: Path, *needs: tuple[str, ...]) -> list[TableRow]:
    """Return the rows if they have `category` and, for each of `needs`, one of those columns."""
    needs = (KEY_COLUMN,), *needs
    if rows == []:
        raise InputError(f"{path} has no rows.")
    if rows is None or not all(rows[0].cells.keys() & choices for choices in needs):
        raise InputError(f"{path} needs a header row with these columns: {', '.join(map(' or '.join, needs))}.")
    return rows


def from_records(records: Iterable[tuple[int, Mapping[str, object]]], path: Path) -> list[TableRow]:
    made = (record_row(path, line, record) for line, record in records)
    rows = list(with_aliases(row for row in made if any(row.cells.values())))
    if rows and KEY_COLUMN not in rows[0].cells:
        raise InputError(f"{path} needs a column named '{KEY_COLUMN}' or 'label'; it has: {', '.join(rows[0].cells)}.")
    return rows


def _parse(text: str, path: Path) -> list[TableRow] | None:
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(
        r'\s*(\[\s*)?\{\s*"|\s*\[\s*".*"\s*\]\s*$', text, re.S
    ):
        return from_records(_json_records(text, path), path)
    stream = io.StringIO(text, newline=None)
    try:
        if (found := _find_header(list(islice(stream, _HEADER_WITHIN)))) is None:
            return None
        line, separator, header = found
        stream.seek(0)
        rows = _rows(islice(stream, line, None), separator, list(map(column_name, header)), path, line)
        return list(with_aliases(rows))
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as a table: {error}. Check its quotes.") from error


def _find_header(lines: list[str]) -> tuple[int, str, list[str]] | None:
    """Return the number, separator and cells of the line that names most columns, the category's among them."""
    found = []
    for separator in SEPARATORS:
        widest = 0
        for number, line in enumerate(lines, 1):
            cells = (
                next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                if separator in line
                else [line]
            )
            known, width = count_known(cells), sum(bool(cell.strip()) for cell in cells)
            # One familiar word below rows of its own width is more likely a name among names.
            if len(cells) > 1 and (known > 1 or (known and width > widest)):
                found.append((-known, number, -width, separator, cells))
            widest = max(widest, width * (not line.startswith("#")))
    if not found:
        return None
    _, number, _, separator, cells = min(found)
    return number, separator, cells


def _json_records(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """Yield each object with its line, whether they follow one another or stand in a list. A string is a name."""
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while found := _JSON_START.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            record, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {line}: this is not valid JSON ({error}).") from error
        if not isinstance(record, dict | str):
            raise InputError(f"{path}, line {line}: each row must be a JSON object.")
        names = [record] if isinstance(record, str) else _label_map(record)
        yield from ((line, {KEY_COLUMN: name}) for name in names) if names else [(line, record)]


def _label_map(record: dict[str, Any]) -> list[Any]:
    """Return the names in a map from labels to names, or from names to labels. Any other object has none."""
    if all(key.isdecimal() and isinstance(value, str) for key, value in record.items()):
        return list(record.values())
    return (
        list(record) if not count_known(list(record)) and all(type(value) is int for value in record.values()) else []
    )


def _rows(lines: Iterable[str], separator: str, columns: list[str], path: Path, offset: int) -> Iterator[TableRow]:
    if repeated := [column for column in columns if column and columns.count(column) > 1]:
        raise InputError(f"{path}, line {offset}: two columns are named '{repeated[0]}'. Remove one.")
    reader, first = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), True
    for raw_cells in reader:
        cells = [cell[1:].strip() if _GUARDED.match(cell) else cell.strip() for cell in raw_cells]
        cells += [""] * (len(columns) - len(cells))
        row = TableRow(path, offset + reader.line_num, dict(zip(columns, cells, strict=False)))
        if any(cells[len(columns) :]):
            raise InputError(f"{row.place}: more cells than the header has. Quote cells that hold '{separator}'.")
        is_rule, first = first and all(map(_RULE.fullmatch, filter(None, cells))), False
        is_header_again = all(column_name(cell) == column for cell, column in zip(cells, columns, strict=False))
        if any(cell.strip(SEPARATORS) for cell in cells) and not (is_rule or is_header_again):
            yield row
