"""What a search service has to provide."""

from dataclasses import dataclass
from typing import Protocol

from ..records import Candidate


@dataclass(frozen=True)
class Page:
    hits: list[Candidate]  # best first
    next_cursor: str | None  # None on the last page


class Source(Protocol):
    name: str
    endpoint: str

    def search(self, category: str, query: str, cursor: str | None) -> Page:
        """One page of hits, starting at `cursor`. Raises `SourceError` rather than pass for empty."""
        ...
