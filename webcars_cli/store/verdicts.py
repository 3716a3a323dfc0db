"""What the cut reads, the verdicts that it leaves, and views of them for reports."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sqlite_utils import Database

from ..records import Entry, Score, Verdict
from .scores import Photo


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


def entries(db: Database) -> list[Entry]:
    rows = db.execute(
        """select id, category, origin, sha256, copy_group, width * height, excluded, excluded_as,
            score, class_score, doubt, suggested, suggested_score, suggested_class_score
        from candidates join images using (sha256) join copies using (sha256) join scores using (category, sha256)
        where role = 'train'"""
    )
    return [Entry(*row[:8], Score(*row[8:])) for row in rows]  # type: ignore[call-arg]


def replace_verdicts(db: Database, run_id: int, verdicts: Iterable[Verdict]) -> None:
    def row(verdict: Verdict) -> tuple[object, ...]:
        entry, judged = verdict.entry, verdict.entry.judged
        return (
            *(entry.candidate_id, run_id, entry.category, judged.score, judged.class_score, verdict.rank),
            *(
                verdict.belongs,
                verdict.duplicate_of,
                verdict.reason,
                None if verdict.belongs else judged.suggested,
            ),
        )

    with db.atomic():
        db.execute("delete from verdicts")
        db.conn.executemany("insert into verdicts values (?, ?, ?, ?, ?, ?, ?, 'model', ?, ?, ?)", map(row, verdicts))


def are_current(db: Database) -> bool:
    """Whether the verdicts take in every picture, the latest model and the latest copies."""
    return bool(
        db.execute(
            """select (select max(id) from runs where stage = 'rerank') > (
                select max(id) from runs where stage in ('train', 'dedupe') or (
                    stage = 'import' and json_extract(result, '$.role') = 'test' and json_extract(result, '$.added')
                )
            ) and not exists (select 1 from manifest where reason = 'unscored')"""
        ).fetchone()[0]
    )


def fates(db: Database) -> dict[tuple[str, str], Counter[str]]:
    """By (role, category), how many rows are `kept` and how many have each reason."""
    counted: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for role, category, fate, count in db.execute(
        "select role, category, coalesce(reason, 'kept'), count(*) from manifest group by 1, 2, 3"
    ):
        counted[role, category][fate] = count
    return counted


def ranked(db: Database) -> list[Ranked]:
    rows = db.execute(
        """select c.category, origin, page_url, c.sha256, search_rank, s.score, s.class_score,
            belongs and v.category = c.category
        from candidates c join scores s using (category, sha256) join verdicts v on candidate_id = id"""
    )
    return [Ranked(*row) for row in rows]


def kept_photos(db: Database, each_at_most: int) -> list[Photo]:
    """The first of each category by hash, which is a random sample."""
    rows = db.execute(
        """select category, copy_group, path, null from (
            select v.category, copy_group, row_number() over (partition by v.category order by copy_group) as place
            from verdicts v join candidates on id = candidate_id join copies using (sha256) where reason is null
        ) join images on sha256 = copy_group where place <= ? order by 1, 2""",
        [each_at_most],
    )
    return [Photo(*row) for row in rows]


def kept_rows(db: Database) -> Iterator[dict[str, Any]]:
    """`clean_manifest`, with whether each file can be exported as it is."""
    return db.query(
        "select clean_manifest.*, plain from clean_manifest join images using (sha256) order by category, rank"
    )
