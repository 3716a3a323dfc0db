"""What is wrong with each row: why it was dropped or moved, whether it is a copy, and its flaws."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlite_utils import Database

from ..reasons import FLAWS, LEAK, Reason
from .copies import IS_LEAK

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
    """Yield every issue, those of the rows that were moved, could not be stored, or are listed in two splits too."""
    held_out, originals = _held_out_origins(db), _origins_of_originals(db)
    rows = db.execute(
        f"""select origin, c.category, iif(role = 'test', 'test', c.split), issue,
            iif(v.category != c.category, v.category, suggested_category), iif(v.category = c.category, score, 0),
            sha256, duplicate_of, iif(belongs, null, v.category)
        from (
            {ISSUES}
            union all select id, '{Reason.OTHER_CATEGORY}' from verdicts v cross join candidates c on id = candidate_id
            where v.category != c.category
            union all select id, failure from candidates where sha256 is null and failure not null and not removed
        ) found cross join candidates c using (id) left join verdicts v on candidate_id = id
        where issue != '{Reason.BEYOND_TOP}'"""
    )
    for origin, category, split, issue, suggested, score, sha256, match, dropped_in in rows:
        copy_of, original = match if issue == Reason.IN_REFERENCE else None, None
        if issue in (LEAK, Reason.COPY):
            copy_of, original = held_out.get(match) if issue == LEAK else originals.get((match, dropped_in)), match
        yield IssueRow(origin, category, split, issue, suggested, copy_of, score, sha256, original)
    for origin, category, split, sha256 in db.execute(
        """select distinct origin, category, offers.split, sha256
        from offers cross join candidates c on id = candidate_id
        where present and offers.split not in ('', c.split) and c.split in ('val', 'test') and sha256 not null"""
    ):
        yield IssueRow(origin, category, split, LEAK, None, origin, 0, sha256, sha256)


def _held_out_origins(db: Database) -> dict[str, str]:
    """Return the most held-out origin of each image that something leaks from."""
    rows = db.execute(
        f"""select sha256, origin from candidates where role in ('train', 'test')
            and sha256 in (select duplicate_of from verdicts where reason = '{Reason.IN_TEST_SET}')
        order by role desc, nullif(split, 'train') desc nulls first, origin desc"""
    )
    return dict(rows.fetchall())


def _origins_of_originals(db: Database) -> dict[tuple[str, str | None], str]:
    """Return the origins of the rows that others copy, by hash and, where they do not belong, category."""
    rows = db.execute(
        """select sha256, iif(belongs, null, v.category), origin
        from candidates cross join verdicts v on candidate_id = id
        where duplicate_of is null and sha256 in (select duplicate_of from verdicts)"""
    )
    return {(sha256, dropped_in): origin for sha256, dropped_in, origin in rows}


def leak_origins(db: Database) -> set[tuple[str, str]]:
    """Return (category, origin) of the rows that have a copy in a later split."""
    query = (
        f"select category, origin from copies cross join candidates using (sha256) where role = 'train' and {IS_LEAK}"
    )
    return set(db.execute(query))


def failures_token(db: Database) -> list[int]:
    """Return numbers that change when the rows that failed do."""
    query = """select count(*), coalesce(sum(id * length(failure)), 0) from candidates
        where sha256 is null and failure not null and not removed"""
    return list(db.execute(query).fetchone())
