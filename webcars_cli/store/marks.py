"""The user's marks. Every one is kept, so that undoing one brings back the mark before it."""

from collections.abc import Iterable, Iterator
from typing import Any

from sqlite_utils import Database

from ..choices import Purpose
from ..records import Mark
from .copies import in_group

NewMark = tuple[Purpose, str, str, bool | None, str | None]  # purpose, category, sha256, whether good, moved to
_WORDS = {True: "good", False: "bad", None: "unsure"}


def add_marks(db: Database, marks: Iterable[NewMark]) -> None:
    """As one action, which is undone as one."""
    with db.atomic():
        action = db.execute("select coalesce(max(id), 0) + 1 from marks").fetchone()[0]
        db.conn.executemany(
            "insert into marks (action, purpose, category, sha256, verdict, moved_to) values (?, ?, ?, ?, ?, ?)",
            ((action, purpose, name, sha256, _WORDS[good], moved) for purpose, name, sha256, good, moved in marks),
        )


def undo_last(db: Database, purpose: Purpose) -> list[tuple[str, str]]:
    """Remove the latest action's marks, and return their (category, sha256)."""
    with db.atomic():
        return db.conn.execute(
            """delete from marks
            where purpose = ?1 and action = (select action from marks where purpose = ?1 order by id desc limit 1)
            returning category, sha256""",
            [purpose],
        ).fetchall()


def current_marks(db: Database, purpose: Purpose, copy_group: str | None = None) -> dict[tuple[str, str], Mark]:
    """The latest mark on each photo, by (category, its group of copies)."""
    among, values = in_group(copy_group)
    rows = db.execute(
        f"""select category, coalesce(copy_group, sha256), id, verdict, moved_to
        from marks left join copies using (sha256) where purpose = '{purpose}' and {among} order by id""",
        values,
    )
    return {
        (category, group): Mark(number, None if verdict == "unsure" else verdict == "good", moved_to)
        for category, group, number, verdict, moved_to in rows
    }


def count_marks(db: Database, purpose: Purpose) -> int:
    query = "select count(*) from (select distinct category, sha256 from marks where purpose = ?)"
    return db.execute(query, [purpose]).fetchone()[0]


def mark_rows(db: Database) -> Iterator[dict[str, Any]]:
    """The latest mark on each file, in the order made."""
    return db.query(
        """select category, verdict, moved_to, purpose, sha256, max(id) as latest, made_at, coalesce((
            select min(origin) from candidates c where c.sha256 = m.sha256 and c.category = m.category
        ), sha256) as origin
        from marks m group by purpose, category, sha256 order by latest"""
    )
