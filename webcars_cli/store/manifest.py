"""Views of the manifest, for reports and exports."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlite_utils import Database

from ..choices import Role
from ..reasons import Reason
from .scores import CopyGroup


class Ranked(NamedTuple):
    """A stored training candidate under the category that it was offered for."""

    category: str
    origin: str
    page_url: str | None
    sha256: str
    search_rank: int | None
    score: float
    class_score: float
    belongs: bool
    kept: bool
    is_copy: bool


def outcomes(db: Database, *, with_removed: bool = False) -> dict[tuple[str, str], Counter[str]]:
    """Return how many rows are `kept` and how many have each reason, by (role, category)."""
    counted: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    # In two halves, because an index answers the first, which is most rows once there are verdicts.
    for role, category, outcome, count in db.execute(
        """select 'train', category, coalesce(reason, 'kept'), count(*) from verdicts group by category, reason
        union all
        select role, category, reason, count(*)
        from uncut where +id not in (select candidate_id from verdicts) group by +role, 2, 3"""
    ):
        if with_removed or outcome != Reason.REMOVED:
            counted[role, category][outcome] += count
    return counted


def training_outcomes(db: Database) -> Counter[str]:
    """Return the `outcomes` of the training rows, summed over all categories."""
    return sum((counts for (role, _), counts in outcomes(db).items() if role == Role.TRAIN), Counter[str]())


def reasons_not_stored(db: Database) -> set[str]:
    rows = db.execute(
        """select distinct coalesce(failure, 'pending') from candidates
        where role = 'train' and sha256 is null and not removed"""
    )
    return {reason for (reason,) in rows}


def ranked(db: Database) -> Iterator[Ranked]:
    rows = db.execute(
        """select c.category, origin, page_url, c.sha256, search_rank, coalesce(s.score, v.score),
            coalesce(s.class_score, v.class_score), belongs and v.category = c.category,
            reason is null and v.category = c.category, duplicate_of not null
        from verdicts v cross join candidates c on id = candidate_id
        left join scores s on v.category != c.category and (s.category, s.sha256) = (c.category, c.sha256)"""
    )
    return map(Ranked._make, rows)


def kept_copy_groups(db: Database, each_at_most: int = 2**62) -> list[CopyGroup]:
    """Return each category's first kept copy groups by hash, which are a random sample."""
    rows = db.execute(
        """select category, copy_group, path, null, held_in from (
            select v.category, sha256 as own, row_number() over (partition by v.category order by sha256) as place
            from verdicts v join candidates on id = candidate_id where reason is null
        ) cross join copies on copies.sha256 = own cross join images on images.sha256 = copy_group
        where place <= ? order by 1, 2""",
        [each_at_most],
    )
    return list(map(CopyGroup._make, rows))


def kept_rows(db: Database) -> Iterator[dict[str, Any]]:
    """Yield `clean_manifest`, with whether each file can be exported as it is, its size, and its node."""
    return db.query(
        """select clean_manifest.*, plain, min(i.width, i.height) as shorter_side, coalesce(twin_of, id) as node
        from clean_manifest join images i using (sha256) join fingerprints using (sha256) order by category, rank"""
    )


def count_moved(db: Database, left_out: list[str]) -> dict[str, int]:
    """Return the kept images that stand under another category than they were offered for, by who moved them."""
    rows = db.execute(
        """select decided_by, count(*) from verdicts v cross join candidates c on id = candidate_id
        where reason is null and v.category != c.category and v.category not in (select value from json_each(?))
        group by 1""",
        [json.dumps(left_out)],
    )
    return dict(rows.fetchall())
