"""What the cut reads, and the verdicts that it leaves."""

from collections.abc import Iterable
from functools import cache
from sys import intern

from sqlite_utils import Database

from ..choices import Purpose
from ..filters import Facts
from ..records import Entry, Score, Verdict
from .copies import in_group
from .marks import current_marks

_COLUMNS = "category, score, class_score, belongs, decided_by, duplicate_of, reason, suggested_category"


def entries(db: Database, copy_group: str | None = None) -> list[Entry]:
    """Return every scored training candidate, or those of one copy group."""
    among, values = in_group(copy_group)
    marks = current_marks(db, Purpose.REVIEW, copy_group)
    rows = db.execute(
        f"""select id, category, origin, sha256, nullif(copy_group, sha256), width * height, excluded, excluded_as,
            license, min(width, height), score, class_score, doubt, suggested, suggested_score, suggested_class_score
        from candidates cross join copies using (sha256) cross join images using (sha256)
            cross join scores using (category, sha256)
        where +role = 'train' and {among} order by candidates.sha256""",
        values,
    )
    facts = cache(Facts)  # most images share theirs with many others
    return [
        Entry(
            number, intern(name), origin, sha256, group or sha256, pixels, excluded, excluded_as,
            Score._make(scored), facts(license, side), marks.get((name, group or sha256)),
        )
        for number, name, origin, sha256, group, pixels, excluded, excluded_as, license, side, *scored in rows
    ]  # fmt: skip


def replace_verdicts(db: Database, run_id: int, verdicts: Iterable[Verdict]) -> None:
    in_order = sorted(verdicts, key=lambda verdict: verdict.entry.candidate_id)
    with db.atomic():
        db.execute("delete from verdicts")
        db.conn.executemany(
            f"insert into verdicts ({_COLUMNS}, candidate_id, run_id, rank) values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            ((*_cells(verdict), run_id, verdict.rank) for verdict in in_order),
        )


def amend_verdicts(db: Database, verdicts: Iterable[Verdict]) -> None:
    """Change some verdicts at once. Their ranks wait for the next rerank."""
    query = f"update verdicts set ({_COLUMNS}) = (?, ?, ?, ?, ?, ?, ?, ?) where candidate_id = ?"
    db.conn.executemany(query, map(_cells, verdicts))


def _cells(verdict: Verdict) -> tuple[object, ...]:
    entry, scored = verdict.entry, verdict.entry.scored
    suggested = None if verdict.belongs else scored.suggested
    return (
        *(entry.category, scored.score, scored.class_score, verdict.belongs, "user" if verdict.by_user else "model"),
        *(verdict.duplicate_of, verdict.reason and verdict.reason.value, suggested, entry.candidate_id),
    )
