"""Reading lists and tables as people save them."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from bs4 import UnicodeDammit

from ..errors import InputError

MAX_TABLE_BYTES = 2**30
MAX_NAME_LENGTH = 250
SEPARATORS = ",;\t|"
KEY_COLUMN = "category"
_HEADER_WITHIN = 50  # lines


@dataclass(frozen=True, slots=True)
class Row:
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
    """The name as written, less the differences that nobody can see."""
    name = " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "").split())
    if not name:
        raise InputError(f"{place}: the category is empty.")
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"{place}: a category name may have at most {MAX_NAME_LENGTH} characters.")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError(f"{place}: the category name {name!a} holds characters that are not text.")
    return name


def known_spelling(name: str, known: Collection[str]) -> str:
    """The known category that `name` means, where the two differ at most in letter case."""
    if name in known:
        return name
    alike = [other for other in known if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name


def read_text(path: Path) -> str:
    if not path.exists() or path.is_dir():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES // 2**20:,} MB. Split it.")
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as CSV or plain text, in UTF-8.")
    return re.sub(r"^```.*$", "", text, flags=re.MULTILINE)  # the fence of a list pasted from a chat or a README


def parse_table(text: str, path: Path) -> list[Row] | None:
    """The rows under the first line that names a `category` column; None if no line does."""
    stream = io.StringIO(text, newline=None)
    for line_number, line in zip(range(1, _HEADER_WITHIN + 1), stream, strict=False):
        if KEY_COLUMN not in line.lower():
            continue
        for separator in SEPARATORS:
            try:
                (header,) = csv.reader([line], delimiter=separator, skipinitialspace=True)
                columns = ["_".join(cell.lstrip("\ufeff#").lower().split()) for cell in header]
                if KEY_COLUMN in columns:
                    return list(_rows(stream, separator, columns, path, line_number))
            except csv.Error as error:
                raise InputError(f"{path} cannot be read as a table: {error}. Check its quotes.") from error
    return None


def read_table(path: Path, *needs: tuple[str, ...]) -> list[Row]:
    """Read a table that has `category` and, for each of `needs`, one of those columns."""
    rows = parse_table(read_text(path), path)
    wanted = ", ".join(" or ".join(choices) for choices in ((KEY_COLUMN,), *needs))
    if rows == []:
        raise InputError(f"{path} has a header and no rows.")
    if rows is None or not all(rows[0].cells.keys() & choices for choices in needs):
        raise InputError(f"{path} needs a header row with these columns: {wanted}.")
    return rows


def _rows(stream: io.StringIO, separator: str, columns: list[str], path: Path, offset: int) -> Iterator[Row]:
    if repeated := [column for column in columns if column and columns.count(column) > 1]:
        raise InputError(f"{path}, line {offset}: two columns are named '{repeated[0]}'. Remove one.")
    if len(columns) == 1:
        separator = "\0"  # with one column, a comma is part of the name
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=True)
    for raw_cells in reader:
        cells = [cell.strip() for cell in raw_cells] + [""] * (len(columns) - len(raw_cells))
        row = Row(path, offset + reader.line_num, dict(zip(columns, cells, strict=False)))
        if any(cells[len(columns) :]):
            raise InputError(f"{row.place}: more cells than the header has. Quote cells that hold '{separator}'.")
        is_header_again = [cell.lower() for cell in cells] == columns
        if any(cell.strip(SEPARATORS) for cell in cells) and not is_header_again:
            yield row
