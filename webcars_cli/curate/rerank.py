"""Ranking and cutting each category into the manifest."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

from sqlite_utils import Database

from ..choices import Purpose, Stage
from ..duplicates import dedupe_if_stale
from ..errors import NotReadyError
from ..flags import Flag
from ..parallel import one_blas_thread
from ..progress import SILENT, Progress
from ..ranking.active.learner import Learner
from ..reasons import Reason
from ..records import Verdict
from ..settings import DEFAULT_BACKBONE, RerankSettings
from ..state import freshness
from ..state.damage import repairing, restore
from ..state.remembered import as_flags, load_flags, remembering
from ..store import candidates, scores, verdicts
from ..store.edits.renames import since_training
from ..store.flaws import count_flaws
from ..store.marks import count_answers, count_marks, current_marks
from ..store.references import Reference, list_references
from ..store.runs import last_run, record_run, require_training
from ..store.workspace import Location, Workspace, open_workspace
from .cut import decide
from .teaching import ENOUGH_ANSWERS, NEEDS_TRAINING, expected_wrong, learn, load_features, taught

TOO_SMALL = 8  # copy groups: fewer say little about what is typical of a category
_KEPT_UP = {"marks", "licences", "settings"}  # changes that leave every verdict in place
# A later stage takes these in by itself: the user has asked for them already, and they need no training.
_REFRESHED_UNASKED = {*_KEPT_UP, "pictures", "copies", "flaws to drop", "unmeasured flaws"}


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
    junk_share: float  # a guess, while `wrong_left` is None
    answers: int
    wrong_left: int | None  # how many verdicts are probably still wrong, once there are enough answers
    dropped: dict[str, int]
    unwanted: dict[str, int]  # the drops of each of the user's phrases
    categories: list[CategoryCut]
    references: list[Reference]
    flaws: dict[str, int]  # whether or not they were dropped


def rerank(workspace: Location, settings: RerankSettings | None = None, *, progress: Progress = SILENT) -> RerankResult:
    """Learn from the marks, and turn the scores into verdicts. Nothing is retrained, so trying another cut is quick.

    With no `settings`, those that the workspace remembers.
    """
    with open_workspace(workspace) as opened:
        settings = settings or RerankSettings(**load_flags(opened, Stage.RERANK))
        with remembering(opened, Stage.RERANK, as_flags(settings)), one_blas_thread():
            return _rerank(opened, settings, progress)


def last_cut(db: Database) -> RerankSettings:
    """Return the settings behind the manifest as it stands."""
    cut = last_run(db, Stage.RERANK)
    return RerankSettings(**cut.settings if cut else {})


def recut(
    db: Database, copy_groups: Collection[str], settings: RerankSettings, learner: Learner | None
) -> list[Verdict]:
    """Bring some copy groups' verdicts into line with the marks. The rest, and ranks, wait for the next rerank."""
    entries = taught(verdicts.entries(db, copy_groups), learner, settings.threshold)
    verdicts.amend_verdicts(db, decided := decide(entries, replace(settings, top=None)), settings.top)
    return decided


def ensure_cut(workspace: Workspace, progress: Progress) -> None:
    """Rerank unless the verdicts take in every image, the latest copies and the latest model."""
    if not _changes(workspace) <= _KEPT_UP:
        rerank(workspace.root, progress=progress)


def refresh(workspace: Workspace, progress: Progress) -> None:
    """Rerank if there have been marks, edits or new filters since the last cut."""
    require_training(workspace.db)
    if changed := _changes(workspace):
        if (unscored := scores.count_unscored(workspace.db)) or not changed <= _REFRESHED_UNASKED:
            first = "`webcars train`, then " if unscored else ""
            raise NotReadyError(f"The manifest is not up to date. Run {first}`webcars rerank`.")
        rerank(workspace.root, progress=progress)


def _changes(workspace: Workspace) -> set[str]:
    return {*freshness.changes(workspace, Stage.DEDUPE), *freshness.changes(workspace, Stage.RERANK)}


def on_current_verdicts[R](workspace: Workspace, work: Callable[[], R], progress: Progress) -> R:
    """Do `work` on a manifest that is up to date, and holds no image whose file `work` finds damaged."""
    refresh(workspace, progress)
    return repairing(workspace, work, after_loss=partial(rerank, workspace.root, progress=progress))


def _rerank(workspace: Workspace, settings: RerankSettings, progress: Progress) -> RerankResult:
    db = workspace.db
    trained = require_training(db)
    if Reason.WATERMARK in settings.drop and trained.result["backbone"] != DEFAULT_BACKBONE:
        progress.warn("Only the default backbone finds watermarks, so the last `train` looked for none.")
    renamed = since_training(db)
    flags = {renamed.get(name, name): found for name, found in trained.result["flags"].items()}
    restore(workspace)
    if unscored := scores.count_unscored(db):
        raise NotReadyError(f"{unscored:,} pictures were added or merged since training. Run `webcars train` first.")
    dedupe_if_stale(workspace, progress)
    inputs = freshness.inputs(workspace, Stage.RERANK)
    if not (entries := verdicts.entries(db)):
        raise NotReadyError(
            "Every picture is removed, damaged or gone. Restore images/, undo a removal, or crawl or import again."
        )
    features, answers = load_features(workspace), count_answers(db)
    if not features and count_marks(db, Purpose.REVIEW):
        progress.warn(NEEDS_TRAINING)
    learner = learn(db, features) if features else None
    wrong_left = expected_wrong(db, learner, settings.threshold) if learner and answers >= ENOUGH_ANSWERS else None
    decided = decide(taught(entries, learner, settings.threshold), settings)

    by_category: dict[str, list[Verdict]] = defaultdict(list)
    for verdict in decided:
        by_category[verdict.entry.category].append(verdict)
    offered_for = {entry.candidate_id: entry.category for entry in entries}

    def is_moved(verdict: Verdict) -> bool:
        return verdict.entry.category != offered_for[verdict.entry.candidate_id]

    dropped = _reasons(decided)
    by_phrase = Counter(verdict.entry.scored.phrase for verdict in decided if verdict.reason == Reason.UNWANTED)
    result = RerankResult(
        pictures=len(decided),
        kept=len(decided) - sum(dropped.values()),
        moved=sum(map(is_moved, decided)),
        junk_share=fmean(1.0 if is_moved(verdict) else _chance_of_junk(verdict) for verdict in decided),
        answers=answers,
        wrong_left=wrong_left,
        dropped=dropped,
        unwanted={phrase: by_phrase[phrase] for phrase in trained.settings["unwanted"]} if features else {},
        categories=[
            _summarise(category.name, by_category[category.name], flags.get(category.name, []))
            for category in candidates.list_categories(db)
        ],
        references=list_references(db),
        flaws=count_flaws(db),
    )
    with db.atomic():
        verdicts.replace_verdicts(db, record_run(db, Stage.RERANK, settings, result, inputs), decided)
        if freshness.changes(workspace, Stage.RERANK):  # the review page took marks meanwhile
            marks = current_marks(db, Purpose.REVIEW)
            missed = {e.copy_group for e in entries if e.mark != marks.get((e.category, e.copy_group))}
            recut(db, missed, settings, learner)
    return result


def _chance_of_junk(verdict: Verdict) -> float:
    return float(not verdict.belongs) if verdict.by_user else 1 - verdict.entry.scored.score


def _reasons(decided: list[Verdict]) -> dict[str, int]:
    return dict(Counter(verdict.reason.value for verdict in decided if verdict.reason).most_common())


def _summarise(category: str, decided: list[Verdict], warnings: list[str]) -> CategoryCut:
    if not decided:
        return CategoryCut(category, 0, 0, None, {}, [Flag.NO_PICTURES.value])
    dropped = _reasons(decided)
    kept = len(decided) - sum(dropped.values())
    junk_share = fmean(map(_chance_of_junk, decided))
    flags = list(warnings)
    if len({verdict.entry.copy_group for verdict in decided}) < TOO_SMALL:
        flags.append(Flag.TOO_SMALL.value)
    if junk_share > 0.5:
        flags.append(Flag.MOSTLY_JUNK.value)
    if not kept:
        flags.append(Flag.NOTHING_KEPT.value)
    return CategoryCut(category, len(decided), kept, junk_share, dropped, flags)
