"""What is wrong with each row: why it was dropped or moved, whether it is a copy, and its flaws."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlite_utils import Database

from ..reasons import FLAWS, LEAK, Reason

_MATCHES = f"('{Reason.IN_TEST_SET}', '{Reason.IN_REFERENCE}')"
_FLAWS = ", ".join(f"'{flaw}'" for flaw in FLAWS)
COPY_ISSUES = (Reason.COPY, LEAK, Reason.IN_REFERENCE)  # of rows that stand for another image
# One row (id, issue) for each issue of a candidate that has been cut. The parts do not overlap.
ISSUES = f"""
    select candidate_id as id, iif(reason = '{Reason.IN_TEST_SET}', '{LEAK}', reason) as issue from verdicts
    where reason not in ({_FLAWS}, '{Reason.COPY}')
    union all select candidate_id, '{Reason.COPY}' from verdicts
    where duplicate_of not null and reason not in {_MATCHES}
    union all select id, flaw from flaws cross join candidates using (sha256) where role in ('train', 'test')"""


class IssueRow(NamedTuple):
    origin: str
    category: str  # as its source has it, whatever it has been moved to
    split: str | None
    issue: str
    suggested_category: str | None
    copy_of: str | None  # an origin, or a name in a reference
    score: float | None
    sha256: str | None
    original: str | None  # the hash of `copy_of`


def issue_rows(db: Database) -> Iterator[IssueRow]:
    """Yield every issue, those of the rows that were moved or could not be stored too."""
    rows = db.execute(
        f"""select origin, c.category, iif(role = 'test', 'test', c.split), issue,
            iif(v.category != c.category, v.category, suggested_category),
            case issue
                when '{Reason.IN_REFERENCE}' then duplicate_of
                when '{LEAK}' then (
                    select origin from candidates o where o.sha256 = duplicate_of and o.role in ('train', 'test')
                    order by o.role, nullif(o.split, 'train') nulls last, o.origin limit 1
                )
                when '{Reason.COPY}' then (
                    select origin from (
                        select origin, o.category != c.category as is_elsewhere
                        from candidates o cross join verdicts w on w.candidate_id = o.id
                        where o.sha256 = v.duplicate_of and w.duplicate_of is null and (w.belongs or not v.belongs)
                    ) order by is_elsewhere limit 1
                )
            end, iif(v.category = c.category, score, 0), sha256,
            iif(issue in ('{LEAK}', '{Reason.COPY}'), duplicate_of, null)
        from (
            {ISSUES}
            union all select id, '{Reason.OTHER_CATEGORY}' from verdicts v cross join candidates c on id = candidate_id
            where v.category != c.category
            union all select id, failure from candidates where sha256 is null and failure not null and not removed
        ) found cross join candidates c using (id) left join verdicts v on candidate_id = id
        where issue != '{Reason.BEYOND_TOP}'"""
    )
    return map(IssueRow._make, rows)


def failures_token(db: Database) -> list[int]:
    """Return numbers that change when the rows that failed do."""
    query = """select count(*), coalesce(sum(id * length(failure)), 0) from candidates
        where sha256 is null and failure not null and not removed"""
    return list(db.execute(query).fetchone())
