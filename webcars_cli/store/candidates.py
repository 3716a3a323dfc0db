"""Categories, the origins offered for them, and what became of each."""

import json
from collections.abc import Iterable
from dataclasses import astuple, dataclass

from sqlite_utils import Database

from ..errors import Rejected
from ..records import Candidate, Category
from ..settings import Role
from .files import StoredImage


@dataclass(frozen=True)
class Tally:
    """What a category holds."""

    category: str
    offered: int
    stored: int  # distinct files
    waiting: int  # not yet fetched, or worth another try


@dataclass(frozen=True)
class Failure:
    reason: str
    count: int
    example: str


def add_categories(db: Database, categories: Iterable[Category]) -> None:
    with db.atomic():
        db.conn.executemany(
            """insert into categories values (?, ?)
            on conflict do update set description = coalesce(excluded.description, description)""",
            [(category.name, category.description) for category in categories],
        )


def list_categories(db: Database) -> list[Category]:
    rows = db.execute("select name, description from categories order by name")
    return [Category(name, description=description) for name, description in rows]


def add_candidates(db: Database, role: Role, candidates: Iterable[Candidate]) -> int:
    """Return how many were new."""
    with db.atomic():
        return db.conn.executemany(
            """insert into candidates
            (role, category, origin, source, query, search_rank, page_url, license, author, failure)
            values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) on conflict do nothing""",
            ((role, *astuple(candidate)) for candidate in candidates),
        ).rowcount


def unfetched(db: Database, role: Role, categories: list[str], *, retry: bool) -> list[tuple[str, str]]:
    """(category, origin) of the URLs still to fetch, taking the categories in turn."""
    return db.execute(
        """select category, origin from candidates
        where role = ? and category in (select value from json_each(?))
            and sha256 is null and (failure is null or (retryable and ?)) and instr(origin, '://')
        order by row_number() over (partition by category order by id), category""",
        [role, json.dumps(categories), retry],
    ).fetchall()


def record_outcome(
    db: Database, role: Role, categories: Iterable[str], origin: str, outcome: StoredImage | Rejected
) -> None:
    keys = [{"role": role, "category": category, "origin": origin} for category in categories]
    this_candidate = "role = :role and category = :category and origin = :origin"
    with db.atomic():
        if isinstance(outcome, Rejected):
            # A picture that was stored once stays, even if its origin has gone since.
            db.conn.executemany(
                f"""update candidates set failure = :reason, failure_detail = :detail, retryable = :retryable
                where {this_candidate} and sha256 is null""",
                [
                    {**key, "reason": outcome.reason, "detail": str(outcome), "retryable": outcome.retryable}
                    for key in keys
                ],
            )
            return
        info = outcome.info
        db.conn.execute(
            "insert into images values (?, ?, ?, ?, ?) on conflict do nothing",
            [outcome.sha256, outcome.path, info.width, info.height, info.plain],
        )
        changes = [{**key, "sha256": outcome.sha256} for key in keys]
        db.conn.executemany(
            f"""delete from verdicts where candidate_id =
            (select id from candidates where {this_candidate} and sha256 != :sha256)""",
            changes,
        )
        db.conn.executemany(
            f"""update candidates set sha256 = :sha256, failure = null, failure_detail = null, retryable = 0
            where {this_candidate}""",
            changes,
        )


def count_stored(db: Database, role: Role) -> int:
    return db.execute("select count(sha256) from candidates where role = ?", [role]).fetchone()[0]


def tally(db: Database, role: Role, category: str) -> Tally:
    counts = db.execute(
        """select count(*), count(distinct sha256),
            count(*) filter (where sha256 is null and (failure is null or retryable))
        from candidates where role = ? and category = ?""",
        [role, category],
    ).fetchone()
    return Tally(category, *counts)


def failures(db: Database, role: Role, categories: list[str]) -> list[Failure]:
    rows = db.execute(
        """select failure, count(*), min(origin || coalesce(': ' || failure_detail, '')) from candidates
        where role = ? and category in (select value from json_each(?)) and failure is not null
        group by failure order by count(*) desc""",
        [role, json.dumps(categories)],
    )
    return [Failure(*row) for row in rows]


def pictures(db: Database, role: Role) -> list[tuple[str, str, str]]:
    """Each distinct (category, sha256, stored path), in an order that does not depend on the input's."""
    return db.execute(
        """select distinct category, sha256, path from candidates join images using (sha256)
        where role = ? order by category, sha256""",
        [role],
    ).fetchall()


def negative_files(db: Database) -> dict[str, str]:
    """The stored path of each of the user's negatives, by sha256."""
    return {sha256: path for _, sha256, path in pictures(db, Role.NEGATIVE)}
