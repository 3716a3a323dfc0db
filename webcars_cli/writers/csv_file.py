"""Writing CSV that a spreadsheet shows as text."""

import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..disk import atomic_path
from ..errors import InputError

WriteRow = Callable[[Mapping[str, object]], object]


@contextmanager
def writing_csv(path: Path, columns: Sequence[str]) -> Iterator[WriteRow]:
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(columns)
        yield lambda row: table.writerow([_as_text(row[column]) for column in columns])


@contextmanager
def replacing_csv(path: Path, columns: Sequence[str]) -> Iterator[WriteRow]:
    """As `writing_csv`, for a file that is whole or as it was."""
    with atomic_path(path) as partial, writing_csv(partial, columns) as write:
        yield write


def refuse_other_file(path: Path, start: str, kind: str) -> None:
    """Raise unless the file is absent, empty, or starts as one of that kind does."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl"):
        raise InputError(f"This writes CSV, which a {path.suffix} file is not. Give a name that ends in .csv.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if path.exists():
        with path.open("rb") as file:
            if file.read(len(start)) not in (b"", start.encode()):
                raise InputError(f"{path} exists and is not {kind}. Nothing was touched. Give another name.")


def _as_text(cell: object) -> object:
    """Return a cell that a spreadsheet will not run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
