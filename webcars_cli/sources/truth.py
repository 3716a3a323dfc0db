"""A table of verdicts, and the stored pictures that its rows mean."""

import hashlib
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from ..choices import Purpose
from ..errors import InputError
from .local import ORIGIN_COLUMNS, is_url, row_origin
from .tables import Row, known_spelling, read_table

WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("good", "yes", "y", "true", "1", "1.0", "keep"), True),
    **dict.fromkeys(("bad", "no", "n", "false", "0", "0.0", "drop", "move"), False),
    **dict.fromkeys(("unsure", "?", ""), None),
}


class Judgement(NamedTuple):
    category: str
    origin: str
    good: bool
    sha256: str | None
    moved_to: str | None
    purpose: Purpose | None


class Stored(Protocol):
    @property
    def category(self) -> str: ...
    @property
    def origin(self) -> str: ...
    @property
    def page_url(self) -> str | None: ...
    @property
    def sha256(self) -> str: ...


Picture = TypeVar("Picture", bound=Stored)


def read_truth(path: Path) -> list[Judgement]:
    """The rows with a definite verdict."""
    judgements: dict[tuple[str, str, Purpose | None], Judgement] = {}
    for row in read_table(path, (*ORIGIN_COLUMNS, "origin"), ("verdict",)):
        word, moved_to = row.cells.get("verdict", "").lower(), row.words("moved_to")
        if word not in WORDS:
            raise InputError(f"{row.place}: the verdict '{word}' is not good, bad or unsure.")
        if (good := False if moved_to else WORDS[word]) is None:
            continue
        # `origin` first: in rows copied from the manifest, `path` is the store's own file.
        new = Judgement(
            row.category, row.get("origin") or row_origin(row), good, row.get("sha256"), moved_to, _purpose(row)
        )
        if judgements.setdefault((new.category, new.origin, new.purpose), new).good != good:
            raise InputError(f"{row.place}: an earlier row gives this picture the opposite verdict.")
    return list(judgements.values())


def match_pictures(
    judgements: list[Judgement], pictures: Iterable[Picture], names: Collection[str], file: Path
) -> list[tuple[Picture, Judgement]]:
    """Find each picture by its hash, origin or page, or else by the bytes of the file named."""
    by_key: dict[str, dict[str | None, Picture]] = {name: {} for name in names}
    for picture in pictures:
        by_key[picture.category].update(dict.fromkeys((picture.origin, picture.page_url, picture.sha256), picture))
    matched = []
    for judgement in judgements:
        held = by_key.get(known_spelling(judgement.category, names), {})
        found = held.get((judgement.sha256 or "").lower()) or held.get(judgement.origin)
        if found is None and held and not is_url(judgement.origin) and os.path.isfile(judgement.origin):
            found = held.get(hashlib.sha256(Path(judgement.origin).read_bytes()).hexdigest())
        if found:
            matched.append((found, judgement))
    if not matched:
        raise InputError(
            f"No good or bad verdict in {file} matches a training picture and its category. "
            "Paths are read from the table's own folder."
        )
    return matched


def _purpose(row: Row) -> Purpose | None:
    word = row.cells.get("purpose", "").lower()
    if word and word not in tuple(Purpose):
        raise InputError(f"{row.place}: the purpose '{word}' is not review or audit.")
    return Purpose(word) if word else None
