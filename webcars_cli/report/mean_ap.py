"""How good the ranking is: by the user's verdicts, or else on planted noise."""

from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np

from ..choices import Purpose, Stage
from ..curate import on_current_verdicts
from ..parallel import one_blas_thread
from ..progress import SILENT, Progress
from ..ranking.metrics import precision_by_category
from ..readers.judgements import match_images, read_judgements
from ..settings import MAX_SEED, require_between
from ..state import freshness
from ..store import candidates, manifest
from ..store.marks import count_marks
from ..store.runs import record_average_precisions, record_run
from ..store.workspace import Location, Workspace, open_workspace
from .audit import Audit, audited, measure_audit


@dataclass(frozen=True)
class CategoryPrecision:
    category: str
    good: int
    bad: int
    average_precision: dict[str, float]  # by ranking


@dataclass(frozen=True)
class CutErrors:
    good_dropped: int
    bad_kept: int
    wrong_share: float


@dataclass(frozen=True)
class MapReport:
    basis: str  # "verdicts", "audit", "planted noise" or "not measurable"
    note: str
    map: dict[str, float] = field(default_factory=dict)  # by ranking: score, class_score, search_order
    categories: list[CategoryPrecision] = field(default_factory=list)
    pictures: int = 0
    bad_share: float | None = None
    cut: CutErrors | None = None
    unmatched: int = 0  # verdicts on images that the workspace does not hold
    audit: Audit | None = None


@dataclass(frozen=True)
class MapMeasurement:
    report: MapReport
    scores: np.ndarray  # of the images that were judged, copies aside
    good: np.ndarray
    kept: np.ndarray


def report_map(
    workspace: Location,
    truth: Location | None = None,
    *,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = SILENT,
) -> MapReport:
    """Return each ranking's mean average precision, over the categories with both good and bad images.

    `truth` is a table of path or url, category and verdict. Without one the audit's marks serve. With neither,
    the figures come from planted noise, which is easier than real noise and is not the crawl's MAP.
    """
    require_between("--seed", seed, 0, MAX_SEED)
    with open_workspace(workspace) as opened:
        return on_current_verdicts(opened, partial(_report, opened, truth, seed, device, progress), progress)


def _report(workspace: Workspace, truth: Location | None, seed: int, device: str, progress: Progress) -> MapReport:
    db, inputs = workspace.db, freshness.inputs(workspace, Stage.MAP)
    measured = measure_by_people(workspace, truth)
    report = measured.report if measured else _by_planting(workspace, seed, device, progress)
    precisions = [(None, report.map), *((row.category, row.average_precision) for row in report.categories)]
    with db.atomic():
        run_id = record_run(db, Stage.MAP, {"truth": truth, "seed": seed}, report, inputs)
        record_average_precisions(db, run_id, report.basis, precisions)
    return report


def measure_by_people(workspace: Workspace, truth: Location | None) -> MapMeasurement | None:
    """Return the figures by the verdicts in `truth`, or else by the audit, or None if there is neither."""
    if truth:
        return _by_verdicts(workspace, Path(truth).expanduser())
    sample = audited(workspace.db)
    if (audit := measure_audit(workspace.db, sample)) is None:
        return None
    good, scores = np.array([row.good for row in sample]), np.array([row.card.score for row in sample])
    note = f"Measured by an audit of {len(sample):,} random pictures, whose marks never reach the model."
    if audit.map is None:
        note += " MAP is not measurable until it has found both good and bad pictures."
    cut = _cut_errors(good, [row.card.belongs if row.was_kept == row.is_kept else row.was_kept for row in sample])
    whole = {"score": audit.map.value} if audit.map else {}
    report = MapReport("audit", note, whole, [], len(good), float(1 - good.mean()), cut, audit=audit)
    return MapMeasurement(report, scores, good, np.array([row.is_kept for row in sample]))


def _by_verdicts(workspace: Workspace, truth: Path) -> MapMeasurement:
    judgements, db = [row for row in read_judgements(truth) if row.good is not None], workspace.db
    names = {category.name for category in candidates.list_categories(db)}
    matched = match_images(judgements, manifest.ranked(db), names, truth)
    rows, good = [row for row, _ in matched], np.array([judgement.good for _, judgement in matched])
    rankings = {
        "score": np.array([row.score for row in rows]),
        "class_score": np.array([row.class_score for row in rows]),
        "search_order": -np.array([row.search_rank for row in rows], dtype=float),
    }
    note = f"Measured by the verdicts in {truth.name}."
    if marked := count_marks(db, Purpose.REVIEW):
        note += f" {marked:,} pictures have review marks: if these verdicts cover them, the figures flatter."
    report = _measure("verdicts", note, [row.category for row in rows], good, rankings)
    cut = _cut_errors(good, [row.belongs for row in rows])
    kept, distinct = np.array([(row.kept, not row.is_copy) for row in rows], bool).T
    report = replace(report, cut=cut, unmatched=len(judgements) - len(matched))
    return MapMeasurement(report, rankings["score"][distinct], good[distinct], kept[distinct])


def _cut_errors(good: np.ndarray, verdicts: list[bool]) -> CutErrors:
    belongs = np.array(verdicts, dtype=bool)
    return CutErrors(int((good & ~belongs).sum()), int((belongs & ~good).sum()), float((belongs != good).mean()))


def _by_planting(workspace: Workspace, seed: int, device: str, progress: Progress) -> MapReport:
    from ..training import rank_planted_noise  # loads torch, which verdicts do not need

    advice = "For that, judge a sample with `webcars review --audit`, or pass --truth FILE."
    with one_blas_thread():
        trial = rank_planted_noise(workspace, seed, device, progress)
    if trial is None:
        note = f"MAP is not measurable: there is too little to plant as noise, and no verdicts. {advice}"
        return MapReport("not measurable", note)
    note = (
        f"Measured on planted noise: {1 - trial.good.mean():.0%} of the kept pictures were replaced by wrong ones. "
        f"This is easier than real noise, and is NOT this crawl's real MAP. {advice}"
    )
    return _measure("planted noise", note, trial.categories, trial.good, trial.rankings)


def _measure(
    basis: str, note: str, categories: list[str], good: np.ndarray, rankings: dict[str, np.ndarray]
) -> MapReport:
    names = {name: label for label, name in enumerate(sorted(set(categories)))}
    labels = np.array([names[name] for name in categories])
    found = {ranking: precision_by_category(labels, good, scores) for ranking, scores in rankings.items()}
    goods, totals = np.bincount(labels, weights=good).astype(int), np.bincount(labels)
    rows = [
        CategoryPrecision(
            name,
            int(goods[label]),
            int(totals[label] - goods[label]),
            {ranking: values[label] for ranking, values in found.items() if label in values},
        )
        for label, name in enumerate(names)
    ]
    means = {ranking: fmean(values.values()) for ranking, values in found.items() if values}
    if not means:
        note += " MAP is not measurable: no category has both good and bad pictures."
    return MapReport(basis, note, means, rows, len(good), float(1 - good.mean()))
