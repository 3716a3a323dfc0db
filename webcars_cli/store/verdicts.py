"""What the cut reads, the verdicts that it leaves, and whether they are up to date."""

from collections.abc import Iterable
from sys import intern

from sqlite_utils import Database

from ..choices import Purpose
from ..records import Entry, Score, Verdict, as_json
from .copies import in_group
from .marks import current_marks
from .runs import revisions

_COLUMNS = "category, score, class_score, belongs, decided_by, duplicate_of, reason, suggested_category"


def entries(db: Database, copy_group: str | None = None) -> list[Entry]:
    """All of them, or those of one photo."""
    among, values = in_group(copy_group)
    marks = current_marks(db, Purpose.REVIEW, copy_group)
    rows = db.execute(
        f"""select id, category, origin, sha256, nullif(copy_group, sha256), width * height, excluded, excluded_as,
            score, class_score, doubt, suggested, suggested_score, suggested_class_score
        from candidates cross join copies using (sha256) cross join images using (sha256)
            cross join scores using (category, sha256)
        where +role = 'train' and {among} order by candidates.sha256""",
        values,
    )
    return [
        Entry(
            number, intern(name), origin, sha256, group or sha256, pixels, excluded, excluded_as,
            Score._make(judged), marks.get((name, group or sha256)),
        )
        for number, name, origin, sha256, group, pixels, excluded, excluded_as, *judged in rows
    ]  # fmt: skip


def replace_verdicts(db: Database, run_id: int, verdicts: Iterable[Verdict], marks_revision: int) -> None:
    in_order = sorted(verdicts, key=lambda verdict: verdict.entry.candidate_id)
    with db.atomic():
        db.execute("delete from verdicts")
        db.conn.executemany(
            f"insert into verdicts ({_COLUMNS}, candidate_id, run_id, rank) values (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            ((*_cells(verdict), run_id, verdict.rank) for verdict in in_order),
        )
        db.conn.executemany(
            "insert or replace into preferences values (?, ?)",
            [("verdicts from", _sources(db)), ("marks ranked", marks_revision)],
        )


def amend_verdicts(db: Database, verdicts: Iterable[Verdict]) -> None:
    """Change some at once. Their ranks wait for the next rerank."""
    query = f"update verdicts set ({_COLUMNS}) = (?, ?, ?, ?, ?, ?, ?, ?) where candidate_id = ?"
    db.conn.executemany(query, map(_cells, verdicts))


def are_current(db: Database) -> bool:
    """Whether the verdicts take in every picture, the latest model and the latest copies."""
    return _noted(db, "verdicts from") == _sources(db)


def are_ranked(db: Database) -> bool:
    """Whether the ranks take in every mark."""
    return _noted(db, "marks ranked") == str(revisions(db, "marks")["marks"])


def _cells(verdict: Verdict) -> tuple[object, ...]:
    entry, judged = verdict.entry, verdict.entry.judged
    suggested = None if verdict.belongs else judged.suggested
    return (
        *(entry.category, judged.score, judged.class_score, verdict.belongs, "user" if verdict.by_user else "model"),
        *(verdict.duplicate_of, verdict.reason, suggested, entry.candidate_id),
    )


def _noted(db: Database, name: str) -> str | None:
    return db.execute("select max(value) from preferences where name = ?", [name]).fetchone()[0]


def _sources(db: Database) -> str:
    trained = db.execute("select max(id) from runs where stage = 'train'").fetchone()[0]
    unfinished = db.execute("select count(*) from reference_sets where not complete").fetchone()[0]
    return as_json([trained, unfinished, revisions(db, "train", "test", "references", "copies")])
