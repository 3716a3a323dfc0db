"""What the cut reads, and the verdicts that it leaves."""

import json
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, partial
from sys import intern

from sqlite_utils import Database

from ..choices import Purpose
from ..filters import Facts
from ..reasons import Reason
from ..records import Entry, Score, Verdict
from .candidates import is_category
from .copies import IS_LEAK, in_groups
from .flaws import flaws_by_image
from .marks import current_marks
from .scores import SCORE_COLUMNS

_COLUMNS = """category, score, class_score, belongs, decided_by, duplicate_of, reason, suggested_category,
    phrase, kind, feature_row, split"""
_IN_ROWS = "feature_row in (select value from json_each(?))"
_BLANKS = ", ".join("?" for _ in _COLUMNS.split(","))


def entries(db: Database, copy_groups: Collection[str] | None = None) -> list[Entry]:
    """Return every scored training candidate, or those of some copy groups."""
    among, values = in_groups(copy_groups)
    marks, flaws = current_marks(db, Purpose.REVIEW, copy_groups), flaws_by_image(db, copy_groups)
    rows = db.execute(
        f"""select id, category, origin, sha256, nullif(copy_group, sha256), width * height,
            coalesce(excluded, iif({IS_LEAK}, '{Reason.IN_TEST_SET}', null)),
            iif(excluded is null and {IS_LEAK}, held_as, excluded_as), split, license, min(width, height),
            {SCORE_COLUMNS}
        from candidates cross join copies using (sha256) cross join images using (sha256)
            cross join scores using (category, sha256)
        where +role = 'train' and {among} order by candidates.sha256""",
        values,
    )
    facts = cache(Facts)  # most images share theirs with many others
    found = [
        Entry(
            number, intern(name), origin, sha256, group or sha256, pixels, excluded, match, Score._make(scored),
            facts(license, side, flaws.get(sha256, ())), marks.get((name, group or sha256)), split and intern(split),
        )
        for number, name, origin, sha256, group, pixels, excluded, match, split, license, side, *scored in rows
    ]  # fmt: skip
    is_live = cache(partial(is_category, db))
    return [_within(entry, is_live) if entry.mark or entry.scored.suggested else entry for entry in found]


def _within(entry: Entry, is_live: Callable[[str], bool]) -> Entry:
    """Return the entry less any move to a category that has been removed since."""
    if entry.scored.suggested and not is_live(entry.scored.suggested):
        entry = entry._replace(scored=entry.scored._replace(suggested=None))
    if entry.mark and entry.mark.moved_to and not is_live(entry.mark.moved_to):
        entry = entry._replace(mark=entry.mark._replace(moved_to=None))
    return entry


def replace_verdicts(db: Database, run_id: int, verdicts: Iterable[Verdict]) -> None:
    in_order = sorted(verdicts, key=lambda verdict: verdict.entry.candidate_id)
    with db.atomic():
        db.execute("delete from verdicts")
        db.conn.executemany(
            f"insert into verdicts ({_COLUMNS}, candidate_id, run_id, rank) values ({_BLANKS}, ?, ?, ?)",
            ((*_cells(verdict), run_id, verdict.rank) for verdict in in_order),
        )


def amend_verdicts(db: Database, verdicts: Sequence[Verdict], top: int | None) -> None:
    """Change some verdicts at once. Ranks wait for the next rerank, so `top` goes by the last one's, keeps first."""
    db.conn.executemany(f"update verdicts set ({_COLUMNS}) = ({_BLANKS}) where candidate_id = ?", map(_cells, verdicts))
    if top:
        db.execute(
            """update verdicts set reason = fits from (
                select candidate_id as id, iif(
                    row_number() over (partition by category order by decided_by = 'model', rank) > ?1, ?2, null
                ) as fits from verdicts where (reason is null or reason = ?2) and coalesce(split, 'train') = 'train'
            ) where candidate_id = id and reason is not fits""",
            [top, Reason.BEYOND_TOP],
        )


def scores_by_row(db: Database) -> list[tuple[int, float]]:
    """Return (feature row, score) of the images that stand where they were offered."""
    return db.execute(
        """select feature_row, score from verdicts v cross join candidates c on id = candidate_id
        where v.category = c.category and feature_row not null"""
    ).fetchall()


def copy_groups_of_rows(db: Database, feature_rows: list[int]) -> set[str]:
    rows = db.execute(
        f"""select copy_group from verdicts cross join candidates on id = candidate_id cross join copies using (sha256)
        where {_IN_ROWS}""",
        [json.dumps(feature_rows)],
    )
    return {group for (group,) in rows}


def kept_by_model(db: Database, feature_rows: list[int]) -> dict[int, bool]:
    """Return whether each of those rows' cards is kept, by id, unless the user decided it."""
    query = f"select candidate_id, reason is null from verdicts where {_IN_ROWS} and decided_by = 'model'"
    return dict(db.execute(query, [json.dumps(feature_rows)]).fetchall())


def _cells(verdict: Verdict) -> tuple[object, ...]:
    entry, scored = verdict.entry, verdict.entry.scored
    suggested = None if verdict.belongs else scored.suggested
    return (
        *(entry.category, scored.score, scored.class_score, verdict.belongs, "user" if verdict.by_user else "model"),
        *(verdict.duplicate_of, verdict.reason and verdict.reason.value, suggested),
        *(scored.phrase if verdict.reason == Reason.UNWANTED else None, scored.kind, scored.feature_row, entry.split),
        entry.candidate_id,
    )
