"""Reading lists and tables as people save them."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from bs4 import UnicodeDammit

from ..errors import InputError

MAX_TABLE_BYTES = 2**30
MAX_NAME_LENGTH = 250
SEPARATORS = ",;\t|"
KEY_COLUMN = "category"
_JSON_START = re.compile(r"[^\s,\[\]\ufeff]")
_HEADER_WITHIN = 50  # lines


@dataclass(frozen=True, slots=True)
class TableRow:
    file: Path
    line: int
    cells: dict[str, str]

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}"

    def get(self, column: str) -> str | None:
        return self.cells.get(column) or None

    def words(self, column: str) -> str | None:
        return " ".join(self.cells.get(column, "").split()) or None

    @property
    def category(self) -> str:
        return category_name(self.cells.get(KEY_COLUMN, ""), self.place)


def category_name(text: str, place: str) -> str:
    """Return the name as written, less the differences that nobody can see."""
    name = " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "").split())
    if not name:
        raise InputError(f"{place}: the category is empty.")
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"{place}: a category name may have at most {MAX_NAME_LENGTH} characters.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError(f"{place}: the category name {name!a} holds characters that are not text.")
    return name


def known_spelling(name: str, known: Collection[str]) -> str:
    """Return the known category that `name` means, where the two differ at most in letter case."""
    if name in known:
        return name
    if name.startswith("'") and name[1:] in known:  # as an export guards a name from spreadsheets
        return name[1:]
    alike = [other for other in known if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name


def read_text(path: Path) -> str:
    _require_file(path)
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as CSV or plain text, in UTF-8.")
    return re.sub(r"^```.*$", "", text, flags=re.MULTILINE)  # the fence of a list pasted from a chat or a README


def parse_table(text: str, path: Path) -> list[TableRow] | None:
    """Return the rows under the first line that names a `category` column; None if no line does."""
    stream = io.StringIO(text, newline=None)
    for line_number, line in zip(range(1, _HEADER_WITHIN + 1), stream, strict=False):
        if KEY_COLUMN not in line.lower():
            continue
        for separator in SEPARATORS:
            try:
                (header,) = csv.reader([line], delimiter=separator, skipinitialspace=True)
                columns = list(map(_column_name, header))
                if KEY_COLUMN in columns:
                    return list(_rows(stream, separator, columns, path, line_number))
            except csv.Error as error:
                raise InputError(f"{path} cannot be read as a table: {error}. Check its quotes.") from error
    return None


def load_rows(path: Path) -> list[TableRow] | None:
    """Return the rows of a CSV, JSON Lines or parquet table; None for text that is no table."""
    if path.suffix.lower() == ".parquet":
        return _from_records(enumerate(parquet_records(path), 1), path)
    text = read_text(path)
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return _from_records(_json_records(text, path), path)
    return parse_table(text, path)


def parquet_records(path: Path) -> Iterator[dict[str, Any]]:
    """Yield a parquet file's rows, with only the columns of text, numbers and truth values."""
    from pyarrow import ArrowException, parquet, types

    _require_file(path)
    try:
        with parquet.ParquetFile(path) as file:
            columns = [c.name for c in file.schema_arrow if not (types.is_nested(c.type) or types.is_binary(c.type))]
            for batch in file.iter_batches(4096, columns=columns):
                yield from batch.to_pylist()
    except ArrowException as error:
        raise InputError(f"{path} cannot be read as parquet: {error}") from error


def cells_of(record: Mapping[str, object]) -> dict[str, str]:
    """Return a record's values as a CSV file would hold them."""
    return {
        _column_name(column): "" if value is None else str(value).encode(errors="replace").decode().strip()
        for column, value in record.items()
    }


def read_table(path: Path, *needs: tuple[str, ...]) -> list[TableRow]:
    """Read a table that has `category` and, for each of `needs`, one of those columns."""
    rows = load_rows(path)
    wanted = ", ".join(" or ".join(choices) for choices in ((KEY_COLUMN,), *needs))
    if rows == []:
        raise InputError(f"{path} has a header and no rows.")
    if rows is None or not all(rows[0].cells.keys() & choices for choices in needs):
        raise InputError(f"{path} needs a header row with these columns: {wanted}.")
    return rows


def _require_file(path: Path) -> None:
    if not path.exists() or path.is_dir():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES // 2**20:,} MB. Split it.")


@lru_cache(maxsize=1024)
def _column_name(cell: str) -> str:
    return "_".join(cell.lstrip("\ufeff#").lower().split())


def _json_records(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """Yield each object with its line, whether they follow one another or stand in a list."""
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while found := _JSON_START.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            record, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {line}: this is not valid JSON ({error}).") from error
        if not isinstance(record, dict):
            raise InputError(f"{path}, line {line}: each row must be a JSON object.")
        yield line, record


def _from_records(records: Iterable[tuple[int, Mapping[str, object]]], path: Path) -> list[TableRow]:
    rows = [TableRow(path, line, cells) for line, record in records if any((cells := cells_of(record)).values())]
    if rows and KEY_COLUMN not in rows[0].cells:
        raise InputError(f"{path} needs a column named '{KEY_COLUMN}'; it has: {', '.join(rows[0].cells)}.")
    return rows


def _rows(stream: io.StringIO, separator: str, columns: list[str], path: Path, offset: int) -> Iterator[TableRow]:
    if repeated := [column for column in columns if column and columns.count(column) > 1]:
        raise InputError(f"{path}, line {offset}: two columns are named '{repeated[0]}'. Remove one.")
    if len(columns) == 1:
        separator = "\0"  # with one column, a comma is part of the name
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
    for raw_cells in reader:
        cells = [cell.strip() for cell in raw_cells] + [""] * (len(columns) - len(raw_cells))
        row = TableRow(path, offset + reader.line_num, dict(zip(columns, cells, strict=False)))
        if any(cells[len(columns) :]):
            raise InputError(f"{row.place}: more cells than the header has. Quote cells that hold '{separator}'.")
        is_header_again = [cell.lower() for cell in cells] == columns
        if any(cell.strip(SEPARATORS) for cell in cells) and not is_header_again:
            yield row
