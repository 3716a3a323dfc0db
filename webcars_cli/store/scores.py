"""What training reads, and the scores that it leaves."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from sqlite_utils import Database

from ..records import Category, Score
from .candidates import list_categories
from .runs import digest


@dataclass(frozen=True, slots=True)
class Photo:
    """A group of copies under one category, represented by its leader's file."""

    category: str
    sha256: str
    path: str
    excluded: str | None


def training_photos(db: Database) -> list[Photo]:
    """In an order that does not depend on the input's."""
    rows = db.execute(
        """select distinct category, copy_group, path, excluded
        from candidates join copies using (sha256) join images on images.sha256 = copy_group
        where role = 'train' order by category, copy_group"""
    )
    return [Photo(*row) for row in rows]


def label_photos(db: Database, photos: list[Photo]) -> tuple[list[Category], np.ndarray]:
    """The categories that hold any of the photos, and each photo's place in that list."""
    held = {photo.category for photo in photos}
    categories = [category for category in list_categories(db) if category.name in held]
    places = {category.name: place for place, category in enumerate(categories)}
    return categories, np.array([places[photo.category] for photo in photos])


def inputs_digest(db: Database) -> str:
    """Changes whenever `train` could learn something else."""
    return digest(
        db,
        """select distinct role, category, sha256 from candidates
        where sha256 not null and role != 'test' order by 1, 2, 3""",
        "select sha256, copy_group, excluded from copies order by 1",
        "select * from categories order by 1",
    )


def replace_scores(db: Database, run_id: int, scored: Iterable[tuple[Photo, Score, str | None]]) -> None:
    """Give each photo's score, and how training used it, to all its copies in that category."""
    members: dict[tuple[str, str], list[str]] = {}
    for category, copy_group, sha256 in db.execute(
        "select distinct category, copy_group, sha256 from candidates join copies using (sha256) where role = 'train'"
    ):
        members.setdefault((category, copy_group), []).append(sha256)
    with db.atomic():
        db.execute("delete from scores")
        db.conn.executemany(
            "insert into scores values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                (photo.category, sha256, run_id, *score, used_as)
                for photo, score, used_as in scored
                for sha256 in members[photo.category, photo.sha256]
            ),
        )


def count_unscored(db: Database) -> int:
    return db.execute(
        """select count(*) from candidates left join scores using (category, sha256)
        where role = 'train' and candidates.sha256 is not null and run_id is null"""
    ).fetchone()[0]


def mined_negatives(db: Database) -> list[tuple[str, str]]:
    """(sha256, stored path) of the photos that training took for negatives, less any that are kept."""
    return db.execute(
        """select distinct copy_group, path
        from scores join copies using (sha256) join images on images.sha256 = copy_group
        where used_as = 'negative'
            and copy_group not in (select copy_group from clean_manifest join copies using (sha256))
        order by 1"""
    ).fetchall()


def learnt_fingerprints(db: Database) -> list[bytes]:
    """Those of the pictures that the model was trained on."""
    rows = db.execute(
        "select fingerprint from fingerprints where sha256 in (select sha256 from scores where used_as not null)"
    )
    return [value for (value,) in rows]
