"""What a source offers, and what in it could not be used."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...choices import Role
from ...errors import InputError, Rejected
from ...records import Candidate
from ..columns import split_word
from ..rows import TableRow, known_spelling

IN_MEMORY = "<python>"  # stands for the path of records that were passed to the function

Packed = tuple[Candidate, bytes | Rejected]


class Request(NamedTuple):
    workspace: Path  # which is never read as pictures
    role: Role
    known: Collection[str] = ()  # the categories that this source had when it was last imported

    @property
    def needs_category(self) -> bool:
        return self.role is not Role.NEGATIVE


@dataclass
class Offering:
    """The counts and notes are whole only once `packed` has been read."""

    listed: list[Candidate] = field(default_factory=list)  # files and URLs
    packed: Iterable[Packed] = ()  # pictures inside other files, read as they are asked for
    packs: list[Path] = field(default_factory=list)  # those files
    descriptions: dict[str, str] = field(default_factory=dict)
    unfiled: int = 0  # pictures with no category
    passed_over: Counter[str] = field(default_factory=Counter)  # all else, by what it is
    out_of_reach: list[str] = field(default_factory=list)  # paths that may be on a disk that is unplugged
    notes: list[str] = field(default_factory=list)


def row_candidate(row: TableRow, origin: str, source: str, split: str | None = None) -> Candidate:
    """Return the candidate that a row describes. Its own split outranks the one given."""
    word = row.get("split") or ""
    if word and not (split_word(word) or word.isdecimal()):  # numbers are folds
        raise InputError(f"{row.place}: the split '{word}' is not train, val or test. Change it, or rename the column.")
    page_url, license, author = map(row.cells.get, ("page_url", "license", "author"))
    split = split_word(word) or split
    return Candidate(row.category, origin, source, page_url=page_url, license=license, author=author, split=split)


def in_train_spelling(candidates: Collection[Candidate]) -> list[Candidate]:
    """Return the candidates, with any held-out category that differs from a training one only in case spelt as that."""
    trained = {one.category for one in candidates if one.split == "train"}
    others = {one.category for one in candidates if one.split in ("val", "test")} - trained
    meant = {name: known_spelling(name, trained) for name in others}
    return [one._replace(category=meant[one.category]) if one.category in meant else one for one in candidates]
