"""A table's row, and the category name in it."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from .columns import KEY_COLUMN, aliases, column_name
from .text import cell_text

MAX_NAME_LENGTH = 250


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


def record_row(file: Path, line: int, record: Mapping[str, object]) -> TableRow:
    """Return a record as a CSV file would hold it."""
    return TableRow(file, line, {column_name(str(column)): cell_text(value) for column, value in record.items()})


def with_aliases(rows: Iterable[TableRow]) -> Iterator[TableRow]:
    """Yield the rows, with columns such as `label` and `file_name` also under the names that are read."""
    standing_in = None
    for row in rows:
        standing_in = aliases(row.cells) if standing_in is None else standing_in
        for column, alias in standing_in.items():
            row.cells[column] = row.cells.get(alias, "")
        if "is_valid" in row.cells and "split" not in row.cells:  # as fastai has it
            row.cells["split"] = "val" if row.cells["is_valid"].lower() in ("true", "1") else "train"
        yield row


def category_name(text: str, place: str) -> str:
    """Return the name as written, less the differences that nobody can see."""
    name = " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "").split())
    if not name:
        raise InputError(f"{place}: the category is empty.")
    if name.startswith("['") and "', '" in name:
        raise InputError(f"{place}: {name} is several labels. Give each picture one category in each row.")
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"{place}: a category name may have at most {MAX_NAME_LENGTH} characters.")
    if not name.isprintable() and any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InputError(f"{place}: the category name {name!a} holds characters that are not text.")
    return name


def known_spelling(name: str, known: Collection[str]) -> str:
    """Return the known category that `name` means, where the two differ at most in letter case."""
    if name in known:
        return name
    alike = [other for other in known if other.casefold() == name.casefold()]
    return alike[0] if len(alike) == 1 else name
