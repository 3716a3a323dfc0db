"""How far each search has been read, so that a crawl can carry on."""

from dataclasses import astuple, dataclass

from sqlite_utils import Database


@dataclass
class Search:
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
