"""Verdicts to measure a ranking against. They never reach a model."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from .local import ORIGIN_COLUMNS, row_origin
from .tables import read_table

WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("good", "yes", "y", "true", "1", "1.0", "keep"), True),
    **dict.fromkeys(("bad", "no", "n", "false", "0", "0.0", "drop"), False),
    **dict.fromkeys(("unsure", "?", ""), None),
}


@dataclass(frozen=True, slots=True)
class Judgement:
    category: str
    origin: str
    good: bool


def read_truth(path: Path) -> list[Judgement]:
    """The rows with a definite verdict."""
    verdicts: dict[tuple[str, str], bool] = {}
    for row in read_table(path, (*ORIGIN_COLUMNS, "origin"), ("verdict",)):
        word = row.cells["verdict"].lower()
        if word not in WORDS:
            raise InputError(f"{row.place}: the verdict '{word}' is not good, bad or unsure.")
        if (good := WORDS[word]) is None:
            continue
        # `origin` first: in rows copied from the manifest, `path` is the store's own file.
        key = (row.category, row.get("origin") or row_origin(row))
        if verdicts.setdefault(key, good) != good:
            raise InputError(f"{row.place}: an earlier row gives this picture the opposite verdict.")
    return [Judgement(category, origin, good) for (category, origin), good in verdicts.items()]
