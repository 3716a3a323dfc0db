"""Counts of what a category holds."""

import json
from dataclasses import dataclass

from sqlite_utils import Database

from ..choices import Role
from ..privacy import public_address, without_credentials
from ..reasons import Reason

# Bytes that many URLs lead to, or a few if the picture is mostly one colour, are an "image removed" notice.
IS_PLACEHOLDER = """(
    select count(distinct origin) >= iif(images.flat, 4, 10) from candidates same
    where same.sha256 = images.sha256 and instr(origin, '://')
)"""


@dataclass(frozen=True)
class Failure:
    reason: str
    count: int
    example: str


def count_rows(db: Database, role: Role, category: str) -> tuple[int, int, int]:
    """Those offered, the distinct files stored, and those still to fetch or worth another try."""
    return db.execute(
        """select count(*), count(distinct sha256),
            count(*) filter (where sha256 is null and (failure is null or retryable))
        from candidates where role = ? and category = ?""",
        [role, category],
    ).fetchone()


def glances(db: Database, role: Role, category: str, *, judged_only: bool) -> list[bytes | None]:
    """Of each file that is no placeholder and passes `candidates.use_filters`, in the order offered."""
    rows = db.execute(
        f"""select glance from images join (
            select sha256, min(id) as first from candidates cross join images using (sha256)
            where role = ? and category = ? and (not ? or id in (select candidate_id from verdicts))
                and refusal(license, min(width, height)) is null
            group by sha256
        ) using (sha256) where not {IS_PLACEHOLDER} order by first""",
        [role, category, judged_only],
    )
    return [glance for (glance,) in rows]


def count_kept(db: Database, category: str) -> int:
    query = "select count(*) from verdicts where category = ? and (reason is null or reason = ?)"
    return db.execute(query, [category, Reason.BEYOND_TOP]).fetchone()[0]


def failures(db: Database, role: Role, categories: list[str]) -> list[Failure]:
    rows = db.execute(
        """select failure, count(*), min(origin), failure_detail from candidates
        where role = ? and category in (select value from json_each(?)) and failure is not null
        group by failure order by count(*) desc""",
        [role, json.dumps(categories)],
    )
    return [
        Failure(reason, count, public_address(origin) + (f": {without_credentials(detail)}" if detail else ""))
        for reason, count, origin, detail in rows
    ]
