"""A table of verdicts, and the stored images that its rows mean."""

import hashlib
import os
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import NamedTuple, Protocol

from ..choices import Purpose
from ..errors import InputError
from ..privacy import public_location, public_origin
from .columns import ORIGIN_COLUMNS
from .local import OriginFinder, is_url
from .rows import TableRow, known_spelling
from .tables import read_table

WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("good", "yes", "y", "true", "1", "1.0", "keep"), True),
    **dict.fromkeys(("bad", "no", "n", "false", "0", "0.0", "drop", "move"), False),
    **dict.fromkeys(("unsure", "?", ""), None),
}


class Judgement(NamedTuple):
    category: str
    origin: str
    as_written: str  # the origin before it was read as a path
    good: bool | None  # None if unsure
    sha256: str | None
    moved_to: str | None
    purpose: Purpose | None
    made_at: str | None
    weight: float


class Stored(Protocol):
    @property
    def category(self) -> str: ...
    @property
    def origin(self) -> str: ...
    @property
    def page_url(self) -> str | None: ...
    @property
    def sha256(self) -> str: ...


def read_judgements(path: Path) -> list[Judgement]:
    """Return the rows that have a verdict. Where an image has a definite one too, an unsure one is left out."""
    judgements: dict[tuple[object, ...], Judgement] = {}
    row_origin = OriginFinder()
    for row in read_table(path, (*ORIGIN_COLUMNS, "origin", "sha256"), ("verdict",)):
        word, moved_to = row.cells.get("verdict", "").lower(), row.words("moved_to")
        if word not in WORDS:
            raise InputError(f"{row.place}: the verdict '{word}' is not good, bad or unsure.")
        if not (word or moved_to):
            continue
        # `origin` first: in rows copied from the manifest, `path` is the store's own file.
        written, sha256 = row.get("origin") or row.get("path") or row.get("url") or "", row.get("sha256")
        origin = row.get("origin") or (row_origin(row) if written or not sha256 else "")
        good = False if moved_to else WORDS[word]
        new = Judgement(
            row.category, origin, written, good, sha256, moved_to, _purpose(row), row.get("made_at"), _weight(row)
        )
        earlier = judgements.setdefault(key := (new.category, origin, sha256, new.purpose), new)
        if earlier.good is None:
            judgements[key] = new
        elif good is not None and earlier.good != good:
            raise InputError(f"{row.place}: an earlier row gives this picture the opposite verdict.")
    return list(judgements.values())


def match_images[StoredT: Stored](
    judgements: list[Judgement], images: Iterable[StoredT], names: Collection[str], file: Path
) -> list[tuple[StoredT, Judgement]]:
    """Find each image by its hash, origin or page; by the bytes of the file named; or as an export names it."""
    by_key: dict[str, dict[str | None, StoredT]] = {name: {} for name in names}
    for image in images:
        by_key[image.category].update(dict.fromkeys((image.origin, image.page_url, image.sha256), image))
    as_exported = cache(lambda category: _by_public_name(by_key[category].values()))
    matched = []
    for judgement in judgements:
        if not (held := by_key.get(category := known_spelling(judgement.category, names))):
            continue
        found = held.get((judgement.sha256 or "").lower()) or held.get(judgement.origin)
        if found is None and not is_url(judgement.origin) and os.path.isfile(judgement.origin):
            found = held.get(hashlib.sha256(Path(judgement.origin).read_bytes()).hexdigest())
        if found is None and not judgement.sha256:
            written, named = PureWindowsPath(judgement.as_written), as_exported(category)
            found = held.get(written.stem) or named.get(judgement.as_written)
            found = found or (None if is_url(judgement.origin) else named.get(written.stem))
        if found:
            matched.append((found, judgement))
    if not matched:
        raise InputError(
            f"No verdict in {file} matches a training picture and its category. "
            "Paths are read from the table's own folder."
        )
    return matched


def _by_public_name[StoredT: Stored](images: Iterable[StoredT]) -> dict[str, StoredT | None]:
    """Return the images by the names that an export gives them, with None for a name that several share."""
    named: dict[str, StoredT | None] = {}
    for image in images:
        origins = (public_origin(image.origin, image.sha256, is_shared=shared) for shared in (False, True))
        stem = PureWindowsPath(image.origin).stem  # which its exported file keeps, or if that is shared extends
        for name in (
            *origins,
            stem,
            f"{stem}-{image.sha256[:12]}",
            *([public_location(image.page_url)] if image.page_url else []),
        ):
            earlier = named.setdefault(name, image)
            if earlier and earlier.sha256 != image.sha256:
                named[name] = None
    return named


def _purpose(row: TableRow) -> Purpose | None:
    word = row.cells.get("purpose", "").lower()
    if word and word not in tuple(Purpose):
        raise InputError(f"{row.place}: the purpose '{word}' is not review or audit.")
    return Purpose(word) if word else None


def _weight(row: TableRow) -> float:
    """Return the weight of a row of `review --export`. In a user's own table, that column may mean anything."""
    try:
        weight = float((row.get("weight") or "1").replace(",", ".")) if row.get("purpose") else 1.0
    except ValueError:
        weight = 0.0
    if not 0 < weight <= 1:
        raise InputError(f"{row.place}: the weight must be a number above 0, and at most 1.")
    return weight
