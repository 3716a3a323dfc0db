"""Ranking and cutting each category into the manifest."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean

from sqlite_utils import Database

from ..errors import NotReadyError
from ..progress import SILENT, Progress
from ..ranking.cut import decide
from ..records import Verdict
from ..settings import RerankSettings
from ..store import candidates, scores, verdicts
from ..store.references import Reference, list_references
from ..store.runs import Run, last_settings, record_run, require_training, revisions
from ..store.workspace import Location, Workspace, open_workspace
from .dedupe import dedupe_unchecked

TOO_SMALL = 8  # distinct photos: fewer say little about what is typical of a category


@dataclass(frozen=True)
class CategoryCut:
    category: str
    pictures: int
    kept: int
    junk_share: float | None  # estimated from the scores, whatever the threshold
    dropped: dict[str, int]
    flags: list[str]


@dataclass(frozen=True)
class RerankResult:
    pictures: int
    kept: int
    moved: int
    junk_share: float
    dropped: dict[str, int]
    categories: list[CategoryCut]
    references: list[Reference]


def rerank(
    workspace: Location, settings: RerankSettings = RerankSettings(), *, progress: Progress = SILENT
) -> RerankResult:
    """Turn the latest scores into verdicts. Nothing is retrained, so trying another cut is quick."""
    with open_workspace(workspace) as opened:
        db = opened.db
        trained = require_training(db)
        if unscored := scores.count_unscored(db):
            raise NotReadyError(f"{unscored:,} pictures were added since training. Run `webcars train` first.")
        dedupe_unchecked(opened, progress)
        marks_revision = revisions(db, "marks")["marks"]
        entries = verdicts.entries(db)
        decided = decide(entries, settings)

        by_category: dict[str, list[Verdict]] = defaultdict(list)
        for verdict in decided:
            by_category[verdict.entry.category].append(verdict)
        offered_for = {entry.candidate_id: entry.category for entry in entries}
        dropped = _reasons(decided)
        result = RerankResult(
            pictures=len(decided),
            kept=len(decided) - sum(dropped.values()),
            moved=sum(v.entry.category != offered_for[v.entry.candidate_id] for v in decided),
            junk_share=1 - fmean(entry.judged.score for entry in entries),
            dropped=dropped,
            categories=[
                _summarise(category.name, by_category[category.name], trained)
                for category in candidates.list_categories(db)
            ],
            references=list_references(db),
        )
        with db.atomic():
            verdicts.replace_verdicts(db, record_run(db, "rerank", settings, result), decided, marks_revision)
        return result


def last_cut(db: Database) -> RerankSettings:
    return RerankSettings(**last_settings(db, "rerank"))


def require_current(db: Database) -> None:
    require_training(db)
    if not verdicts.are_current(db):
        first = "`webcars train`, then " if scores.count_unscored(db) else ""
        raise NotReadyError(f"The manifest is not up to date. Run {first}`webcars rerank`.")


def require_verdicts(workspace: Workspace, progress: Progress) -> None:
    """Marks change verdicts at once, but ranks only here."""
    require_current(workspace.db)
    if not verdicts.are_ranked(workspace.db):
        rerank(workspace.root, last_cut(workspace.db), progress=progress)


def _reasons(decided: list[Verdict]) -> dict[str, int]:
    return dict(Counter(verdict.reason for verdict in decided if verdict.reason).most_common())


def _summarise(category: str, decided: list[Verdict], trained: Run) -> CategoryCut:
    if not decided:
        return CategoryCut(category, 0, 0, None, {}, ["no pictures"])
    dropped = _reasons(decided)
    kept = len(decided) - sum(dropped.values())
    junk_share = 1 - fmean(verdict.entry.judged.score for verdict in decided)
    flags = list(trained.result["flags"].get(category, []))
    if len({verdict.entry.copy_group for verdict in decided}) < TOO_SMALL:
        flags.append("too small to judge")
    if junk_share > 0.5:
        flags.append("mostly junk")
    if not kept:
        flags.append("nothing kept")
    return CategoryCut(category, len(decided), kept, junk_share, dropped, flags)
