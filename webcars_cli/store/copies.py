"""Fingerprints, reference sets, and the copies found among them."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlite_utils import Database

from ..settings import Role
from .runs import digest


@dataclass(frozen=True)
class Reference:
    path: str
    pictures: int
    complete: bool


def unhashed(db: Database) -> list[tuple[str, str]]:
    """(sha256, stored path) of the pictures that have no fingerprint."""
    return db.execute(
        "select sha256, path from images where sha256 not in (select sha256 from fingerprints)"
    ).fetchall()


def save_fingerprint(db: Database, sha256: str, fingerprint: bytes) -> None:
    db.execute("insert into fingerprints values (?, ?)", [sha256, fingerprint])


def fingerprints(db: Database, role: Role) -> list[tuple[str, bytes]]:
    """(sha256, fingerprint), the largest picture first."""
    return db.execute(
        """select sha256, fingerprint from fingerprints join images using (sha256)
        where sha256 in (select sha256 from candidates where role = ?)
        order by width * height desc, sha256""",
        [role],
    ).fetchall()


def references(db: Database) -> list[Reference]:
    rows = db.execute(
        """select path, count(fingerprint), complete
        from reference_sets left join reference_pictures on reference = path group by path order by path"""
    )
    return [Reference(path, count, bool(complete)) for path, count, complete in rows]


def save_reference(db: Database, path: str, *, complete: bool) -> None:
    db.execute(
        "insert into reference_sets values (?, ?) on conflict do update set complete = excluded.complete",
        [path, complete],
    )


def reference_stamps(db: Database, reference: str) -> dict[str, str]:
    """The size and time of each file when it was hashed, by name."""
    rows = db.execute("select name, stamp from reference_pictures where reference = ?", [reference])
    return dict(rows.fetchall())


def save_reference_picture(db: Database, reference: str, name: str, stamp: str, value: bytes | None) -> None:
    db.execute("insert or replace into reference_pictures values (?, ?, ?, ?)", [reference, name, stamp, value])


def reference_fingerprints(db: Database) -> list[tuple[str, bytes]]:
    return db.execute(
        "select name, fingerprint from reference_pictures where length(fingerprint) order by reference, name"
    ).fetchall()


def replace_copies(db: Database, rows: Iterable[tuple[str, str, str | None, str | None]]) -> None:
    """Take (sha256, its group's leader, why it is excluded, what it copies there) for each training picture."""
    with db.atomic():
        db.execute("delete from copies")
        db.conn.executemany("insert into copies values (?, ?, ?, ?)", rows)


def count_fates(db: Database) -> list[tuple[str, int]]:
    return db.execute(
        "select coalesce(excluded, iif(sha256 = copy_group, 'original', 'copy')), count(*) from copies group by 1"
    ).fetchall()


def inputs_digest(db: Database) -> str:
    """Changes whenever `dedupe` could find something else."""
    return digest(
        db,
        "select distinct sha256, role from candidates where sha256 not null and role != 'negative' order by 1, 2",
        # Replacing a changed file's row gives it a new, higher rowid.
        "select count(*), max(rowid) from reference_pictures",
    )
