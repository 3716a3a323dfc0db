"""Reading searches hit by hit into the manifest.

A category's searches take turns, so its hits come in one order however often the crawl is stopped.
"""

from dataclasses import astuple, dataclass, field

from sqlite_utils import Database

from ..errors import SourceError
from ..filters import Facts, filter_reason
from ..reasons import Reason
from ..records import Candidate, Category
from ..settings import CrawlSettings, RerankSettings
from ..store import candidates
from .sources.base import Hit, Page, Source

MOST_HITS = 10_000  # of one search


@dataclass
class Search:
    """How far one query has been read, so that a crawl can carry on. It is a row of the `searches` table."""

    source: str
    endpoint: str
    category: str
    role: str
    query: str
    cursor: str | None = None
    hits_before_cursor: int = 0
    exhausted: bool = False
    taken_on_page: int = 0

    @property
    def taken(self) -> int:
        return self.hits_before_cursor + self.taken_on_page


def load_search(db: Database, source: str, endpoint: str, category: str, role: str, query: str) -> Search:
    key = (source, endpoint, category, role, query)
    row = db.execute(
        "select * from searches where (source, endpoint, category, role, query) = (?, ?, ?, ?, ?)", key
    ).fetchone()
    return Search(*(row or key))


def save_search(db: Database, search: Search) -> None:
    db.execute("insert or replace into searches values (?, ?, ?, ?, ?, ?, ?, ?, ?)", astuple(search))


@dataclass
class _Reader:
    source: Source
    search: Search
    page: Page | None = None  # kept between rounds, since some services charge for each call
    seen: set[int] = field(default_factory=set)

    def next_hit(self) -> tuple[Hit, int] | None:
        """Return a hit and its rank, or None if the page is used up."""
        search, page = self.search, self.page
        assert page is not None
        if search.taken_on_page < len(page.hits):
            search.taken_on_page += 1
            return page.hits[search.taken_on_page - 1], search.taken
        urls = {hash(hit.url) for hit in page.hits}
        going_round = page.next_cursor == search.cursor or urls <= self.seen
        search.exhausted = page.next_cursor is None or going_round or search.taken >= MOST_HITS
        search.cursor, search.hits_before_cursor, search.taken_on_page = page.next_cursor, search.taken, 0
        self.seen |= urls
        self.page = None
        return None


class Searcher:
    """A source that fails is set aside, so that the others go on and earlier hits are still downloaded."""

    def __init__(self, db: Database, sources: list[Source], settings: CrawlSettings) -> None:
        self._db, self._sources, self._settings = db, sources, settings
        self._filters = RerankSettings(**settings.filters)
        self._readers: dict[str, list[_Reader]] = {}
        self.failures: dict[str, SourceError] = {}

    def find(self, category: Category, count: int) -> None:
        """Record hits until `count` new ones are worth downloading, or there are no more."""
        while count > 0 and (readers := self._open_readers(category)):
            reader = _whose_turn(readers)
            if reader.page is None:
                try:
                    reader.page = reader.source.search(reader.search.query, reader.search.cursor)
                except SourceError as failure:
                    self.failures[reader.source.name] = failure
                    continue
            with self._db.atomic():
                while count > 0 and (reader := _whose_turn(readers)).page:
                    if found := reader.next_hit():
                        count -= self._record(reader.search, *found)
                for reader in readers:
                    save_search(self._db, reader.search)

    def _open_readers(self, category: Category) -> list[_Reader]:
        if category.name not in self._readers:
            role = self._settings.role
            self._readers[category.name] = [
                _Reader(source, load_search(self._db, source.name, source.identity, category.name, role, query))
                for query in category.queries
                for source in self._sources
            ]
        return [
            r for r in self._readers[category.name] if not r.search.exhausted and r.source.name not in self.failures
        ]

    def _record(self, search: Search, hit: Hit, rank: int) -> bool:
        failure = hit.failure or filter_reason(Facts(hit.license, hit.shorter_side), self._filters)
        if not failure and not hit.url.lower().startswith(("http://", "https://")):
            failure = Reason.BAD_URL
        provenance = search.source, search.query, rank, hit.page_url, hit.license, hit.author
        candidate = Candidate(search.category, hit.url, *provenance, hit.shorter_side, failure)
        return bool(candidates.add_candidates(self._db, self._settings.role, [candidate])) and not failure


def _whose_turn(readers: list[_Reader]) -> _Reader:
    return min(readers, key=lambda reader: reader.search.taken)
