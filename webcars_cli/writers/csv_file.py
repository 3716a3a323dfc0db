"""Writing CSV that a spreadsheet shows as text."""

import csv
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

WriteRow = Callable[[Mapping[str, object]], object]


@contextmanager
def writing_csv(path: Path, columns: Sequence[str]) -> Iterator[WriteRow]:
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(columns)
        yield lambda row: table.writerow([_as_text(row[column]) for column in columns])


def _as_text(cell: object) -> object:
    """Return a cell that a spreadsheet will not run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
