"""The user's marks. Every one is kept, so that undoing one brings back the mark before it."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from sqlite_utils import Database

from ..choices import Purpose
from ..records import Mark
from .copies import in_groups
from .gallery import GalleryCard, card_of_group, copy_group

_WORDS = {True: "good", False: "bad", None: "unsure"}


class NewMark(NamedTuple):
    purpose: Purpose
    category: str  # the one that the image was offered for
    sha256: str
    good: bool | None  # None if unsure
    moved_to: str | None = None
    made_at: str | None = None  # now, unless it comes from a file


def review_mark(card: GalleryCard, good: bool | None, moved_to: str | None = None) -> NewMark:
    """Return the mark for a verdict on an image under its present category, or for a move from there."""
    home = moved_to or (card.category if good else None)
    there = None if home == card.offered_for else home
    return NewMark(Purpose.REVIEW, card.offered_for, card.sha256, not there if home else good, there)


def add_marks(db: Database, marks: Iterable[NewMark]) -> None:
    """Record the marks as one action, which is undone as one."""
    with db.atomic():
        action = db.execute("select coalesce(max(id), 0) + 1 from marks").fetchone()[0]
        is_audited = _first_audit_mark(db) is not None
        for purpose, name, sha256, good, moved_to, made_at in marks:
            is_audited |= purpose is Purpose.AUDIT
            card = card_of_group(db, name, copy_group(db, sha256)) if is_audited and purpose is Purpose.REVIEW else None
            was_kept = card and card.category == name and card.reason is None
            db.conn.execute(
                """insert into marks (action, purpose, category, sha256, verdict, moved_to, was_kept, made_at)
                values (?, ?, ?, ?, ?, ?, ?, coalesce(strftime(?8, ?9), strftime(?8, 'now')))""",
                (action, purpose, name, sha256, _WORDS[good], moved_to, was_kept, "%Y-%m-%dT%H:%M:%SZ", made_at),
            )


def reviewed_since_audit(db: Database) -> dict[tuple[str, str], bool]:
    """Return whether each (category, copy group) was kept until its first review since the audit began."""
    rows = db.execute(
        """select category, coalesce(copy_group, sha256), was_kept from marks left join copies using (sha256)
        where was_kept not null and id > ? order by id desc""",
        [_first_audit_mark(db)],
    )
    return {(category, group): bool(was_kept) for category, group, was_kept in rows}


def undo_last(db: Database, purpose: Purpose) -> list[tuple[str, str]]:
    """Remove the latest action's marks, and return their (category, sha256)."""
    with db.atomic():
        return db.conn.execute(
            """delete from marks
            where purpose = ?1 and action = (select action from marks where purpose = ?1 order by id desc limit 1)
            returning category, sha256""",
            [purpose],
        ).fetchall()


def current_marks(
    db: Database, purpose: Purpose, copy_groups: Collection[str] | None = None
) -> dict[tuple[str, str], Mark]:
    """Return the latest mark by (category, copy group)."""
    among, values = in_groups(copy_groups)
    rows = db.execute(
        f"""select category, coalesce(copy_group, sha256), id, verdict, moved_to
        from marks left join copies using (sha256) where purpose = '{purpose}' and {among} order by id""",
        values,
    )
    return {
        (category, group): Mark(number, None if verdict == "unsure" else verdict == "good", moved_to)
        for category, group, number, verdict, moved_to in rows
    }


def answers(db: Database) -> list[tuple[int, bool, float]]:
    """Return (feature row, good, weight) for each definite review mark, unless on an excluded image."""
    return [(row, word == "good", weight) for row, (word, weight) in _by_row(db).items() if word != "unsure" and weight]


def marked_rows(db: Database) -> set[int]:
    """Return the feature rows that have a review mark, even an unsure one."""
    return set(_by_row(db))


def _by_row(db: Database) -> dict[int, tuple[str, float]]:
    rows = db.execute(
        """select feature_row, verdict, weight * (excluded is null)
        from marks cross join scores using (category, sha256) cross join copies using (sha256)
        where purpose = 'review' and feature_row not null order by id"""
    )
    return {row: (word, weight) for row, word, weight in rows}


def count_marks(db: Database, purpose: Purpose) -> int:
    query = "select count(*) from (select distinct category, sha256 from marks where purpose = ?)"
    return db.execute(query, [purpose]).fetchone()[0]


def count_answers(db: Database) -> int:
    """Return how many copy groups have a review mark that is not unsure."""
    return sum(mark.good is not None for mark in current_marks(db, Purpose.REVIEW).values())


def questions_left(db: Database, wanted: int) -> int:
    """Return how many of the first `wanted` questions have no answer yet. A small crawl has fewer."""
    query = "select count(*) from (select 1 from verdicts where duplicate_of is null limit ?)"
    return max(db.execute(query, [wanted]).fetchone()[0] - count_marks(db, Purpose.REVIEW), 0)


def mark_rows(db: Database) -> Iterator[dict[str, Any]]:
    """Yield the latest mark on each file, in the order made."""
    return db.query(
        """select category, verdict, moved_to, purpose, sha256, max(id) as latest, made_at, coalesce((
            select min(origin) from candidates c where c.sha256 = m.sha256 and c.category = m.category
        ), sha256) as origin
        from marks m group by purpose, category, sha256 order by latest"""
    )


def _first_audit_mark(db: Database) -> int | None:
    return db.execute("select min(id) from marks where purpose = 'audit'").fetchone()[0]
