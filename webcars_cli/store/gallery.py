"""The images that the report and review pages show: a card for each copy group under each category."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from sqlite_utils import Database

from ..filters import FILTERS
from ..reasons import NO_CONTENT
from .copies import in_groups

# Copies share their original's verdict, and what is in a reference or the test set is out whatever it shows.
IS_SHOWN = "duplicate_of is null"
MAY_TEACH = f"{IS_SHOWN} and coalesce(verdicts.split, 'train') = 'train'"
_CARDS = """select candidate_id, v.category, c.category, sha256,
    coalesce((select copy_group from copies where copies.sha256 = c.sha256), sha256),
    score, belongs, decided_by, reason, suggested_category, phrase, feature_row, rank, coalesce(page_url, origin),
    v.split, (select group_concat(flaw, ', ') from flaws where flaws.sha256 = c.sha256), duplicate_of not null
    from verdicts v cross join candidates c on id = candidate_id"""
# A fixed shuffle of the ids: images arrive by category and search rank, and an audit must follow neither.
_MIXED = "((candidate_id * 1103515245 + 12345) % 2147483647)"
_SHUFFLED = f"(({_MIXED} * {_MIXED} + candidate_id) % 2147483629)"


class GalleryCard(NamedTuple):
    id: int
    category: str
    offered_for: str
    sha256: str
    copy_group: str
    score: float
    belongs: bool
    decided_by: str
    reason: str | None
    suggested: str | None
    phrase: str | None
    feature_row: int
    rank: int
    link: str
    split: str | None
    flaws: str | None
    is_copy: bool

    @property
    def kept(self) -> bool:
        """Return the manifest's `kept`, which both pages go by. A filter or `--top` may drop what belongs."""
        return self.reason is None


def cards(db: Database, ids: list[int]) -> list[GalleryCard]:
    rows = db.execute(f"{_CARDS} where candidate_id in (select value from json_each(?))", [json.dumps(ids)])
    by_id = {row[0]: GalleryCard._make(row) for row in rows}
    return [by_id[number] for number in ids if number in by_id]


def card_of_group(db: Database, category: str, group: str) -> GalleryCard | None:
    """Return the card shown for a copy group that stands under `category`, or was offered for it."""
    among, values = in_groups([group])
    row = db.execute(
        f"""{_CARDS} where candidate_id in (select id from candidates where {among})
        and ?2 in (v.category, c.category) and {IS_SHOWN} order by v.category = ?2 desc""",
        [*values, category],
    ).fetchone()
    return GalleryCard._make(row) if row else None


def cards_of_file(db: Database, sha256: str) -> list[GalleryCard]:
    """Return a file's card in each category, those that are kept first."""
    return list(map(GalleryCard._make, db.execute(f"{_CARDS} where sha256 = ? order by reason not null, id", [sha256])))


def in_category(db: Database, category: str) -> list[GalleryCard]:
    query = f"{_CARDS} where v.category = ? and {IS_SHOWN} order by rank"
    return list(map(GalleryCard._make, db.execute(query, [category])))


def every_score(db: Database) -> Iterator[tuple[int, str, float, bool]]:
    """Yield (id, category, score, kept) for every card."""
    return db.execute(f"select candidate_id, category, score, reason is null from verdicts where {IS_SHOWN}")


def count_shown(db: Database) -> tuple[int, int]:
    """Return how many images an audit draws from, and how many of them are kept."""
    return db.execute(f"select count(*), count(*) - count(reason) from verdicts where {IS_SHOWN}").fetchone()


def shuffled(db: Database, count: int) -> list[int]:
    """Return the ids of the first cards in an audit's order."""
    query = f"select candidate_id from verdicts where {IS_SHOWN} order by {_SHUFFLED}, 1 limit ?"
    return [number for (number,) in db.execute(query, [count])]


def open_to_question(db: Database, feature_rows: list[int] | None, category: str | None) -> list[tuple[int, int]]:
    """Return (feature row, id) of the cards among some rows, or in a category, whose fate an answer would decide."""
    among = "verdicts.category = ?1" if feature_rows is None else "feature_row in (select value from json_each(?1))"
    return db.execute(
        f"""select feature_row, id from verdicts cross join candidates c on id = candidate_id
        where {among} and {MAY_TEACH} and verdicts.category = c.category
            and coalesce(reason, '') not in (select value from json_each(?2))""",
        [category if feature_rows is None else json.dumps(feature_rows), json.dumps([*FILTERS, *NO_CONTENT])],
    ).fetchall()


def files(db: Database, ids: list[int]) -> list[tuple[str, str, str, str]]:
    """Return each candidate's (origin, category, sha256, stored path)."""
    return db.execute(
        """select origin, category, sha256, images.path from json_each(?) as asked
        cross join candidates on candidates.id = value cross join images using (sha256) order by asked.key""",
        [json.dumps(ids)],
    ).fetchall()


def stored_path(db: Database, sha256: str) -> str | None:
    return db.execute("select max(path) from images where sha256 = ?", [sha256]).fetchone()[0]


def copy_group(db: Database, sha256: str) -> str:
    return db.execute("select coalesce(max(copy_group), ?1) from copies where sha256 = ?1", [sha256]).fetchone()[0]


def copies_side_by_side(db: Database, count: int) -> list[tuple[str, str, str, str]]:
    """Return (category, sha256, reason, what it copies) for some copies whose bytes differ."""
    return db.execute(
        """select v.category, sha256, reason, duplicate_of from verdicts v cross join candidates on id = candidate_id
        where duplicate_of not null and duplicate_of != sha256 group by sha256 order by sha256 limit ?""",
        [count],
    ).fetchall()


def confusions(db: Database, count: int) -> list[tuple[str, str, int, list[str]]]:
    """Return (category, its dropped images' likely home, how many, some hashes), the commonest first."""
    rows = db.execute(
        f"""select v.category, suggested_category, count(*), json_group_array(sha256)
        from verdicts v cross join candidates on id = candidate_id where suggested_category not null and {IS_SHOWN}
        group by 1, 2 order by 3 desc, 1, 2 limit ?""",
        [count],
    )
    return [(category, other, total, json.loads(hashes)[:4]) for category, other, total, hashes in rows]
