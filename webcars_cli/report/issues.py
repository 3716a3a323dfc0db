"""Every problem in the data, by the user's own paths."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlite_utils import Database

from ..choices import ISSUES_FILE, Stage
from ..curate import on_current_verdicts
from ..privacy import public_address
from ..progress import SILENT, Progress
from ..reasons import FLAWS, LEAK, NO_CONTENT, Reason
from ..state import freshness
from ..store.issues import IssueRow, issue_rows
from ..store.runs import record_run
from ..store.workspace import Location, Workspace, open_workspace
from ..writers.csv_file import refuse_other_file, replacing_csv

COLUMNS = ("origin", "category", "split", "issue", "suggested_category", "copy_of")
# What spoils a measurement comes first, and then what teaches the wrong thing. Junk, which is all else, is 3.
_ORDER: dict[int, tuple[str, ...]] = {
    0: (LEAK, Reason.IN_REFERENCE),
    1: (Reason.OTHER_CATEGORY,),
    2: (Reason.CORRUPT, Reason.EMPTY, Reason.NOT_A_PICTURE, *NO_CONTENT),
    4: FLAWS,
    5: (Reason.COPY,),
    6: (Reason.LICENSE, Reason.TOO_SMALL),
}
_JUNK, _NOT_STORED = 3, 7
_SEVERITY = {issue: severity for severity, issues in _ORDER.items() for issue in issues}


@dataclass(frozen=True)
class IssuesReport:
    file: Path
    pictures: int  # that have any
    issues: dict[str, int]  # the worst first
    by_split: dict[str, dict[str, int]]  # the same for each of the user's splits


def report_issues(workspace: Location, out: Location | None = None, *, progress: Progress = SILENT) -> IssuesReport:
    """Write a CSV row for each problem, the worst first, to `out` or to `issues.csv` in the workspace."""
    with open_workspace(workspace) as opened:
        file = Path(out).expanduser().absolute() if out else opened.root / ISSUES_FILE
        refuse_other_file(file, ",".join(COLUMNS) + "\r\n", "a report of issues as it was written")
        return on_current_verdicts(opened, partial(_write, opened, file), progress)


def worst_first(db: Database) -> list[IssueRow]:
    def badness(row: IssueRow) -> tuple[int, float, str, str]:
        severity = _SEVERITY.get(row.issue, _JUNK if row.sha256 else _NOT_STORED)
        return severity, row.score or 0, row.origin, row.issue

    return sorted(issue_rows(db), key=badness)


def _write(workspace: Workspace, file: Path) -> IssuesReport:
    inputs, rows = freshness.inputs(workspace, Stage.ISSUES), worst_first(workspace.db)
    by_split: dict[str, Counter[str]] = {name: Counter() for name in ("train", "val", "test")}
    with replacing_csv(file, COLUMNS) as write:
        for row in rows:
            copy_of = row.copy_of and public_address(row.copy_of)
            write(row._replace(origin=public_address(row.origin), copy_of=copy_of)._asdict())
            if row.split:
                by_split[row.split][row.issue] += 1
    pictures, counts = len({(row.origin, row.category) for row in rows}), Counter(row.issue for row in rows)
    report = IssuesReport(file, pictures, dict(counts), {name: dict(held) for name, held in by_split.items() if held})
    if file == workspace.root / ISSUES_FILE:
        record_run(workspace.db, Stage.ISSUES, {}, report, inputs)
    return report
