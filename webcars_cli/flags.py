"""What a category can be flagged for, and how much each flag needs the user's attention."""

from collections.abc import Iterable
from enum import StrEnum


class Flag(StrEnum):
    """{} stands for a name. The most serious come first."""

    NO_PICTURES = "no pictures"
    NOTHING_KEPT = "nothing kept"
    MISFILED = "most of it looks like {}"
    UNLIKE_NAME = "its pictures do not match its name"
    MOSTLY_JUNK = "mostly junk"
    SCATTERED = "its pictures have little in common"
    TOO_SMALL = "too small to judge"
    ALIKE = "hard to tell from {}"
    JUNK_IS_WANTED = "mostly {}, so those count as wanted"

    @classmethod
    def of(cls, text: str) -> "Flag":
        """Return the flag that `text` spells out."""
        return next(flag for flag in cls if text == flag or ("{}" in flag and text.startswith(flag.partition("{")[0])))

    @property
    def need(self) -> int:
        """Return 2 if the category is probably wrong, 1 if it is worth a look, and 0 for a note."""
        return {Flag.TOO_SMALL: 1, Flag.ALIKE: 1, Flag.JUNK_IS_WANTED: 0}.get(self, 2)


def need(flags: Iterable[str]) -> int:
    return max((Flag.of(text).need for text in flags), default=0)


def neediest_first(flags: Iterable[str], junk_share: float | None) -> tuple[int, float]:
    """Return a key that sorts categories by their need of attention."""
    return -need(flags), -(1 if junk_share is None else junk_share)
