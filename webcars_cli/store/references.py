"""The references that a workspace is checked against, and what was found in them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from .runs import bump_revision


@dataclass(frozen=True)
class Reference:
    path: str
    pictures: int
    complete: bool
    index_file: str | None = None  # pass it on, and it serves in place of the images


class Checked(NamedTuple):
    edition: str | None  # of the index
    through: int  # the last fingerprint

    def done_for(self, edition: str | None) -> int:
        """Return the last fingerprint checked against that edition. Another edition starts again."""
        return self.through if edition == self.edition else 0


def list_references(db: Database) -> list[Reference]:
    rows = db.execute("select path, pictures, complete, index_file from reference_sets order by path")
    return [Reference(path, images, bool(complete), file) for path, images, complete, file in rows]


def describe_references(db: Database) -> list[str]:
    """Return each reference's name and size for pages that may be passed on, so without its path."""
    return [f"{Path(known.path).name} ({known.pictures:,} pictures)" for known in list_references(db)]


def save_reference(db: Database, reference: Reference) -> None:
    db.execute(
        """insert into reference_sets (path, pictures, complete, index_file) values (?1, ?2, ?3, ?4)
        on conflict do update set pictures = ?2, complete = ?3, index_file = ?4""",
        [reference.path, reference.pictures, reference.complete, reference.index_file],
    )


def forget_reference(db: Database, path: str) -> bool:
    with db.atomic():
        if known := bool(db.execute("delete from reference_sets where path = ?", [path]).rowcount):
            bump_revision(db, "references")
    return known


def check_progress(db: Database, path: str) -> Checked:
    return Checked(*db.execute("select edition, checked_through from reference_sets where path = ?", [path]).fetchone())


def save_matches(db: Database, path: str, matches: Iterable[tuple[int, str]], after: int, now: Checked) -> None:
    """Record (fingerprint id, the reference's name for it) for the images from `after` to `now.through`."""
    with db.atomic():
        db.execute("delete from reference_matches where reference = ? and id > ?", [path, after])
        db.conn.executemany("insert into reference_matches values (?, ?, ?)", ((path, *match) for match in matches))
        db.execute("update reference_sets set edition = ?, checked_through = ? where path = ?", [*now, path])
        bump_revision(db, "references")


def matched_nodes(db: Database) -> dict[int, str]:
    """Return the reference's name for each image found in one."""
    rows = db.execute(
        """select coalesce(twin_of, id), name from reference_matches join fingerprints using (id)
        order by reference desc, name desc"""
    )
    return dict(rows.fetchall())
