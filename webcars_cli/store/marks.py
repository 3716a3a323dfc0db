"""The user's marks. Every one is kept, so that undoing one brings back the mark before it."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from sqlite_utils import Database

from ..choices import Purpose
from ..records import Mark
from .copies import in_groups
from .gallery import MAY_TEACH, GalleryCard, card_of_group, copy_group
from .runs import bump_revision, revision

WORDS = {True: "good", False: "bad", None: "unsure"}
_CLEARED = "cleared"  # a mark that withdraws the earlier ones, so that it can be undone like any other
_LATEST = "select *, max(id) as latest from marks group by purpose, category, sha256"


class NewMark(NamedTuple):
    purpose: Purpose
    category: str  # the one that the image was offered for
    sha256: str
    good: bool | None  # None if unsure
    moved_to: str | None = None
    made_at: str | None = None  # now, unless it comes from a file
    weight: float = 1.0  # in what is learnt
    clears: bool = False


def review_mark(card: GalleryCard, good: bool | None, moved_to: str | None = None) -> NewMark:
    """Return the mark for a verdict on an image under its present category, or for a move from there."""
    home = moved_to or (card.category if good else None)
    there = None if home == card.offered_for else home
    return NewMark(Purpose.REVIEW, card.offered_for, card.sha256, not there if home else good, there)


def clearing(db: Database, marks: list[NewMark]) -> list[NewMark]:
    """Return marks that clear these marks' images, and any of their copies that carry a mark."""
    cleared = []
    for mark in marks:
        among, values = in_groups([copy_group(db, mark.sha256)])
        query = f"select distinct sha256 from marks where {among} and category = ?2 and purpose = ?3"
        files = db.execute(query, [*values, mark.category, mark.purpose]).fetchall()
        cleared += [NewMark(mark.purpose, mark.category, sha256, None, clears=True) for (sha256,) in files]
    return cleared


def add_marks(db: Database, marks: Iterable[NewMark]) -> int:
    """Record the marks as one action, which is undone as one. Return its number, which is never used again."""
    with db.atomic():
        bump_revision(db, "actions")
        action, is_audited = revision(db, "actions"), _first_audit_mark(db) is not None
        for purpose, name, sha256, good, moved_to, made_at, weight, clears in marks:
            is_audited |= purpose is Purpose.AUDIT
            card = card_of_group(db, name, copy_group(db, sha256)) if is_audited and purpose is Purpose.REVIEW else None
            was_kept, word = card and card.category == name and card.kept, _CLEARED if clears else WORDS[good]
            db.conn.execute(
                """insert into marks (action, purpose, category, sha256, verdict, moved_to, was_kept, weight, made_at)
                values (?, ?, ?, ?, ?, ?, ?, ?, coalesce(strftime(?9, ?10), strftime(?9, 'now')))""",
                (action, purpose, name, sha256, word, moved_to, was_kept, weight, "%Y-%m-%dT%H:%M:%SZ", made_at),
            )
    return action


def pass_to_copies(db: Database) -> None:
    """Hand each mark whose image has left its category to a copy that is still there, since a mark covers both."""
    db.execute(
        """with leaving as (
            select id, category, copy_group as leader from marks m cross join copies using (sha256)
            where not exists (select 1 from candidates c where c.sha256 = m.sha256 and +c.category = m.category)
        ), heirs as (
            select id, (
                select min(sha256) from candidates c where +c.category = leaving.category and c.sha256 in (
                    select leader union select sha256 from copies where copy_group = leader and copy_group != sha256
                )
            ) as heir from leaving
        )
        update marks set sha256 = heir from heirs where marks.id = heirs.id and heir not null"""
    )


def reviewed_since_audit(db: Database) -> dict[tuple[str, str], bool]:
    """Return whether each (category, copy group) was kept until its first review since the audit began."""
    rows = db.execute(
        """select category, coalesce(copy_group, sha256), was_kept from marks left join copies using (sha256)
        where was_kept not null and id > ? order by id desc""",
        [_first_audit_mark(db)],
    )
    return {(category, group): bool(was_kept) for category, group, was_kept in rows}


def undo(db: Database, purpose: Purpose, action: int) -> set[str]:
    """Remove an action's marks, and return their copy groups."""
    files = db.conn.execute("delete from marks where purpose = ? and action = ? returning sha256", [purpose, action])
    return {copy_group(db, sha256) for (sha256,) in files.fetchall()}


def current_marks(
    db: Database, purpose: Purpose, copy_groups: Collection[str] | None = None
) -> dict[tuple[str, str], Mark]:
    """Return the latest mark by (category, copy group)."""
    among, values = in_groups(copy_groups)
    rows = db.execute(
        f"""select category, coalesce(copy_group, sha256), id, verdict, moved_to, weight
        from marks left join copies using (sha256) where purpose = '{purpose}' and {among} order by id""",
        values,
    )
    latest = {(category, group): rest for category, group, *rest in rows}
    return {
        key: Mark(number, None if word == "unsure" else word == "good", moved_to, weight)
        for key, (number, word, moved_to, weight) in latest.items()
        if word != _CLEARED
    }


def answers(db: Database) -> list[tuple[int, bool, float]]:
    """Return (feature row, good, weight) for each definite review mark, unless its image is excluded or held out."""
    return [(row, word == "good", weight) for row, (word, weight) in _by_row(db).items() if word != "unsure" and weight]


def marked_rows(db: Database) -> set[int]:
    """Return the feature rows that have a review mark, even an unsure one."""
    return set(_by_row(db))


def _by_row(db: Database) -> dict[int, tuple[str, float]]:
    rows = db.execute(
        """select feature_row, verdict, weight * (coalesce(excluded, held_in) is null)
        from marks cross join scores using (category, sha256) cross join copies using (sha256)
        where purpose = 'review' and feature_row not null order by id"""
    )
    latest = {row: (word, weight) for row, word, weight in rows}
    return {row: mark for row, mark in latest.items() if mark[0] != _CLEARED}


def count_marks(db: Database, purpose: Purpose) -> int:
    query = f"select count(*) from ({_LATEST}) where purpose = ? and verdict != ?"
    return db.execute(query, [purpose, _CLEARED]).fetchone()[0]


def count_answers(db: Database, words: Collection[str] = ("good", "bad")) -> int:
    """Return how many review marks were made one by one, or a few at a time."""
    rows = db.execute(f"select verdict, count(*) from ({_LATEST}) where purpose = 'review' and weight >= 1 group by 1")
    return sum(count for word, count in rows if word in words)


def questions_left(db: Database, wanted: int) -> int:
    """Return how many of the first `wanted` questions have no answer yet. A small crawl has fewer."""
    query = f"select count(*) from (select 1 from verdicts where {MAY_TEACH} and decided_by = 'model' limit ?)"
    (unsure,) = db.execute(
        f"select count(*) from ({_LATEST}) where (purpose, verdict) = ('review', 'unsure')"
    ).fetchone()
    unasked = db.execute(query, [wanted + unsure]).fetchone()[0] - unsure
    return max(min(wanted - count_answers(db, WORDS.values()), unasked), 0)


def mark_rows(db: Database) -> Iterator[dict[str, Any]]:
    """Yield the latest mark on each file, in the order made."""
    return db.query(
        f"""select category, verdict, moved_to, purpose, sha256, made_at, weight, coalesce((
            select min(origin) from candidates c where c.sha256 = m.sha256 and c.category = m.category
        ), sha256) as origin
        from ({_LATEST}) m where verdict != '{_CLEARED}' order by latest"""
    )


def _first_audit_mark(db: Database) -> int | None:
    return db.execute("select min(id) from marks where purpose = 'audit'").fetchone()[0]
