"""Each training image's group of copies, and whether it is excluded."""

import json
from collections.abc import Collection, Iterable
from typing import NamedTuple

from sqlite_utils import Database

from ..choices import Role
from ..reasons import Reason
from .runs import bump_revision

# Bytes that many URLs lead to, or a few if the image is mostly one colour, are an "image removed" notice.
IS_PLACEHOLDER = """(
    select count(distinct origin) >= iif(images.flat, 4, 10) from candidates same
    where same.sha256 = images.sha256 and instr(origin, '://')
)"""

# Whether a candidate, joined to its row of `copies`, has a copy in a later split than its own.
IS_LEAK = "(held_in not null and held_in is not split)"


class CopyRow(NamedTuple):
    sha256: str
    leader: str
    excluded: str | None = None
    excluded_as: str | None = None  # what it copies in the reference or test set
    held_in: str | None = None  # `val` or `test`, if it or a copy is there
    held_as: str | None = None  # that image


class Hashed(NamedTuple):
    sha256: str
    node: int  # shared by twins
    no_content: str | None  # `blank` or `placeholder`
    held_in: str | None


def in_groups(copy_groups: Collection[str] | None) -> tuple[str, list[str]]:
    """Return an SQL condition on `sha256` and its values: for some copy groups, or with None for all files."""
    members = """select value from json_each(?1) union
        select sha256 from copies where copy_group in (select value from json_each(?1)) and copy_group != sha256"""
    return ("true", []) if copy_groups is None else (f"sha256 in ({members})", [json.dumps(list(copy_groups))])


def best_first(db: Database, role: Role) -> list[Hashed]:
    """Return the role's fingerprinted images, the best first: the most held out, the largest, the least compressed."""
    rows = db.execute(
        f"""select sha256, coalesce(twin_of, id),
            case when not length(keys) then '{Reason.BLANK}'
                when offers > 1 and {IS_PLACEHOLDER} then '{Reason.PLACEHOLDER}' end, held_in
        from (
            select sha256, count(*) as offers, min(nullif(split, 'train')) as held_in
            from candidates where +role = ? group by sha256
        ) join images using (sha256) join fingerprints using (sha256)
        order by held_in nulls last, content_pixels desc, file_bytes desc, sha256""",
        [role],
    )
    return list(map(Hashed._make, rows))


def trained_nodes(db: Database) -> set[int]:
    """Return the nodes of the images that the model was trained on."""
    rows = db.execute(
        """select coalesce(twin_of, id) from fingerprints
        where sha256 in (select sha256 from scores where used_as not null)"""
    )
    return {node for (node,) in rows}


def save_copies(db: Database, rows: Iterable[CopyRow]) -> None:
    """Write only what differs, so that training is out of date only if something does."""
    before = {row[0]: row for row in db.execute("select * from copies")}
    changed = sorted(row for row in rows if before.pop(row[0], None) != row)
    with db.atomic():
        db.conn.executemany("insert or replace into copies values (?, ?, ?, ?, ?, ?)", changed)
        db.conn.executemany("delete from copies where sha256 = ?", ((sha256,) for sha256 in before))
        db.conn.executemany(  # a match is out of the manifest at once, whatever the last cut made of it
            f"""update verdicts set reason = coalesce(excluded, '{Reason.IN_TEST_SET}'), duplicate_of = match from (
                select id, excluded, iif(excluded not null, excluded_as, iif({IS_LEAK}, held_as, null)) as match
                from copies cross join candidates using (sha256) where sha256 = ?
            ) where candidate_id = id and match not null""",
            ((row.sha256,) for row in changed if row.excluded_as or row.held_as),
        )
        if changed or before:
            bump_revision(db, "copies")


def count_outcomes(db: Database) -> list[tuple[str, int]]:
    return db.execute(
        "select coalesce(excluded, iif(sha256 = copy_group, 'original', ?)), count(*) from copies group by 1",
        [Reason.COPY],
    ).fetchall()
