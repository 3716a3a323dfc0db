"""What training reads, and the scores that it leaves."""

from collections.abc import Iterable
from sys import intern
from typing import NamedTuple

from sqlite_utils import Database

from ..choices import Role, Stage
from ..records import Category, Score
from .candidates import list_categories
from .runs import last_run, revision

SCORE_COLUMNS = (
    "score, class_score, doubt, suggested, suggested_score, suggested_class_score, phrase, kind, feature_row"
)


class CopyGroup(NamedTuple):
    """A group of copies under one category, represented by its leader's file."""

    category: str
    sha256: str
    path: str
    excluded: str | None
    held_in: str | None = None  # `val` or `test`, if it or a copy is there

    @property
    def file(self) -> tuple[str, str]:
        return self.sha256, self.path


def training_copy_groups(db: Database) -> list[CopyGroup]:
    """Return every copy group under each of its categories, in an order that does not depend on the input's."""
    rows = db.execute(
        """select distinct category, copy_group, path, excluded, held_in
        from copies cross join candidates using (sha256) cross join images on images.sha256 = copy_group
        where role = 'train' order by category, copy_group"""
    )
    return [CopyGroup(intern(category), *row) for category, *row in rows]


def label_copy_groups(db: Database, groups: list[CopyGroup]) -> tuple[list[Category], list[int]]:
    """Return the categories that hold any of the groups, and each group's place in that list."""
    held = {group.category for group in groups}
    categories = [category for category in list_categories(db) if category.name in held]
    places = {category.name: place for place, category in enumerate(categories)}
    return categories, [places[group.category] for group in groups]


def replace_scores(db: Database, run_id: int, scored: Iterable[tuple[CopyGroup, Score, str | None]]) -> None:
    """Give each copy group's score, and how training used it, to all its members in that category."""
    copies: dict[tuple[str, str], list[str]] = {}
    for category, copy_group, sha256 in db.execute(
        """select distinct category, copy_group, sha256 from copies cross join candidates using (sha256)
        where role = 'train' and copy_group in (select copy_group from copies where copy_group != sha256)"""
    ):
        copies.setdefault((category, copy_group), []).append(sha256)
    with db.atomic():
        db.execute("delete from scores")
        db.conn.executemany(
            f"insert into scores (category, sha256, run_id, {SCORE_COLUMNS}, used_as) values ({', '.join('?' * 13)})",
            (
                (group.category, sha256, run_id, *score, used_as)
                for group, score, used_as in scored
                for sha256 in copies.get((group.category, group.sha256), [group.sha256])
            ),
        )


def count_unscored(db: Database) -> int:
    trained = last_run(db, Stage.TRAIN)
    if trained and trained.inputs.get("pictures") == revision(db, Role.TRAIN):
        return 0
    return db.execute(
        """select count(*) from candidates left join scores using (category, sha256)
        where role = 'train' and candidates.sha256 is not null and run_id is null"""
    ).fetchone()[0]


def mined_negatives(db: Database, at_most: int) -> list[tuple[str, str]]:
    """Return (sha256, stored path) of the groups that training took for negatives, less any that belong."""
    return db.execute(
        """select distinct copy_group, path
        from scores cross join copies using (sha256) cross join images on images.sha256 = copy_group
        where used_as = 'negative' and not exists (
            select 1 from candidates c join verdicts on candidate_id = id where c.sha256 = scores.sha256 and belongs
        ) order by 1 limit ?""",
        [at_most],
    ).fetchall()
