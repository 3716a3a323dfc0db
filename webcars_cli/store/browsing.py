"""Finding cards by what the manifest says of them, and counting them."""

import json
from dataclasses import dataclass, replace
from random import Random

from sqlite_utils import Database

from .gallery import IS_SHOWN, cards
from .issues import COPY_ISSUES, ISSUES

BANDS = 5  # of the score
STATES = {"all": "true", "kept": "reason is null", "dropped": "reason not null", "marked": "decided_by = 'user'"}
ORDERS = {"doubtful": "abs(score - :threshold)", "best": "-score", "worst": "score"}
FACETS = {
    "category": "category",
    "split": "split",
    "kind": "kind",
    "band": f"min(cast(score * {BANDS} as int), {BANDS - 1})",
}
_ANY_ISSUE = ""  # selects the copies too


@dataclass(frozen=True)
class Selection:
    state: str = "all"
    category: str | None = None
    issue: str | None = None
    split: str | None = None
    kind: str | None = None
    band: int | None = None
    categories: list[str] | None = None  # those that carry some flag

    def where(self) -> tuple[str, dict[str, object]]:
        values = {name: getattr(self, name) for name in FACETS if getattr(self, name) is not None}
        conditions = [STATES[self.state], *(f"{FACETS[name]} = :{name}" for name in values)]
        if self.issue not in (*COPY_ISSUES, _ANY_ISSUE):
            conditions.append(IS_SHOWN)
        if self.issue not in (None, _ANY_ISSUE):
            conditions.append(f"candidate_id in (select id from ({ISSUES}) where issue = :issue)")
        if self.categories is not None:
            conditions.append("category in (select value from json_each(:categories))")
        return " and ".join(conditions), {**values, "issue": self.issue, "categories": json.dumps(self.categories)}


def ids(db: Database, selection: Selection, order: str, threshold: float) -> list[int]:
    where, values = selection.where()
    query = f"select candidate_id from verdicts where {where} order by {ORDERS[order]}, candidate_id"
    return [number for (number,) in db.execute(query, {**values, "threshold": threshold})]


def ids_and_rows(db: Database, selection: Selection) -> list[tuple[int, int]]:
    where, values = selection.where()
    return db.execute(f"select candidate_id, feature_row from verdicts where {where}", values).fetchall()


def counts(db: Database, selection: Selection, facet: str) -> list[tuple[object, int, int]]:
    """Return (value, cards, how many are kept) for each value of a facet, under the selection's other conditions."""
    where, values = replace(selection, **{facet: None}).where()  # type: ignore[arg-type]
    return db.execute(
        f"""select {FACETS[facet]} as value, count(*), count(*) - count(reason) from verdicts not indexed
        where {where} and value not null group by 1 order by 1""",
        values,
    ).fetchall()


def issue_counts(db: Database, selection: Selection) -> list[tuple[object, int, int]]:
    """As `counts`, for the issues, of which a card may have several."""
    where, values = replace(selection, issue=_ANY_ISSUE).where()
    return db.execute(
        f"""select issue, count(*), count(*) - count(reason) from ({ISSUES}) cross join verdicts on candidate_id = id
        where {where} and ({IS_SHOWN} or issue in (select value from json_each(:copies))) group by 1 order by 1""",
        {**values, "copies": json.dumps(COPY_ISSUES)},
    ).fetchall()


def samples_of_kinds(db: Database, selection: Selection, count: int = 6) -> dict[object, list[str]]:
    """Return the hashes of a few of each kind's images, taken at random."""
    where, values = selection.where()
    by_kind = db.execute(f"select kind, json_group_array(candidate_id) from verdicts where {where} group by 1", values)
    members = {kind: json.loads(listed) for kind, listed in by_kind}
    drawn = {kind: Random(0).sample(numbers, min(count, len(numbers))) for kind, numbers in members.items()}
    return {kind: [card.sha256 for card in cards(db, numbers)] for kind, numbers in drawn.items()}


def around(db: Database, selection: Selection, threshold: float, count: int) -> dict[str, tuple[int, list[int]]]:
    """Return how many of the model's verdicts lie `above` and `below` a threshold, and the ids of the nearest."""
    where, values = selection.where()
    sides = {}
    for side, (test, order) in {"above": (">=", "asc"), "below": ("<", "desc")}.items():
        rows = f"from verdicts where {where} and decided_by = 'model' and score {test} :threshold"
        given = {**values, "threshold": threshold}
        nearest = db.execute(f"select candidate_id {rows} order by score {order} limit {count}", given)
        sides[side] = db.execute(f"select count(*) {rows}", given).fetchone()[0], [number for (number,) in nearest]
    return sides
