"""The report's gallery for each issue."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from sqlite_utils import Database

from ..privacy import public_location
from ..reasons import Reason
from ..store.issues import IssueRow
from .issues import worst_first

MOST_SHOWN = 120  # of each issue


@dataclass(frozen=True)
class IssueView:
    name: str
    count: int
    by_split: Counter[str | None]
    rows: list[IssueRow]  # the worst, with nothing in them about this machine

    @property
    def file(self) -> str:
        return f"issue-{self.name}.html"

    @property
    def hashes(self) -> set[str]:
        return {sha256 for row in self.rows for sha256 in (row.sha256, row.original) if sha256}


def describe_issues(db: Database) -> list[IssueView]:
    by_issue: dict[str, list[IssueRow]] = defaultdict(list)
    for row in worst_first(db):
        by_issue[row.issue].append(row)
    return [
        IssueView(name, len(rows), Counter(row.split for row in rows), list(map(_public, rows[:MOST_SHOWN])))
        for name, rows in by_issue.items()
    ]


def _public(row: IssueRow) -> IssueRow:
    copy_of = row.copy_of and (row.copy_of if row.issue == Reason.IN_REFERENCE else public_location(row.copy_of))
    return row._replace(origin=public_location(row.origin), copy_of=copy_of)
