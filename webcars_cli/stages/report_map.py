"""How good the ranking is: by the user's verdicts, or else on planted noise."""

import hashlib
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

import numpy as np

from ..errors import InputError
from ..progress import SILENT, Progress
from ..ranking.metrics import precision_by_category
from ..settings import MAX_SEED, require_between
from ..sources.local import is_url
from ..sources.tables import known_spelling
from ..sources.truth import Judgement, read_truth
from ..store import verdicts
from ..store.runs import record_map
from ..store.verdicts import Ranked
from ..store.workspace import Location, Workspace, open_workspace
from .rerank import require_verdicts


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
    basis: str  # "verdicts", "planted noise" or "not measurable"
    note: str
    map: dict[str, float] = field(default_factory=dict)  # by ranking: score, class_score, search_order
    categories: list[CategoryPrecision] = field(default_factory=list)
    pictures: int = 0
    bad_share: float | None = None
    cut: CutErrors | None = None
    unmatched: int = 0  # verdicts on pictures that the workspace does not hold


def report_map(
    workspace: Location,
    truth: Location | None = None,
    *,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = SILENT,
) -> MapReport:
    """Mean average precision of each ranking, over the categories that hold both good and bad pictures.

    `truth` is a table of path or url, category and verdict. Without one the figures come from
    planted noise, which is easier than real noise and is not the crawl's MAP.
    """
    require_between("--seed", seed, 0, MAX_SEED)
    with open_workspace(workspace) as opened:
        require_verdicts(opened.db)
        report = _by_verdicts(opened, Path(truth)) if truth else _by_planting(opened, seed, device, progress)
        precisions = [(None, report.map), *((row.category, row.average_precision) for row in report.categories)]
        record_map(opened.db, {"truth": truth, "seed": seed}, report, report.basis, precisions)
        return report


def _by_verdicts(workspace: Workspace, truth: Path) -> MapReport:
    judgements = read_truth(truth)
    matched = _match(judgements, verdicts.ranked(workspace.db))
    if not matched:
        raise InputError(
            f"No good or bad verdict in {truth} matches a training picture and its category. "
            "Paths are read from the table's own folder."
        )
    rows, good = [row for row, _ in matched], np.array([is_good for _, is_good in matched])
    rankings = {
        "score": np.array([row.score for row in rows]),
        "class_score": np.array([row.class_score for row in rows]),
        "search_order": -np.array([row.search_rank for row in rows], dtype=float),
    }
    belongs = np.array([row.belongs for row in rows], dtype=bool)
    cut = CutErrors(int((good & ~belongs).sum()), int((belongs & ~good).sum()), float((belongs != good).mean()))
    report = _measure("verdicts", f"Measured by the verdicts in {truth}.", [r.category for r in rows], good, rankings)
    return replace(report, cut=cut, unmatched=len(judgements) - len(matched))


def _match(judgements: list[Judgement], ranked: list[Ranked]) -> list[tuple[Ranked, bool]]:
    """Find each picture by its origin or page, or else by the bytes of the file named."""
    by_key = {(row.category, key): row for row in ranked for key in (row.origin, row.page_url, row.sha256)}
    names = {row.category for row in ranked}
    matched = []
    for judgement in judgements:
        category = known_spelling(judgement.category, names)
        row = by_key.get((category, judgement.origin))
        if row is None and not is_url(judgement.origin) and os.path.isfile(judgement.origin):
            row = by_key.get((category, hashlib.sha256(Path(judgement.origin).read_bytes()).hexdigest()))
        if row:
            matched.append((row, judgement.good))
    return matched


def _by_planting(workspace: Workspace, seed: int, device: str, progress: Progress) -> MapReport:
    from .planted_noise import rank_planted_noise  # loads torch, which verdicts do not need

    advice = "For that, mark some pictures good or bad and pass --truth FILE."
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
    names, labels = np.unique(categories, return_inverse=True)
    found = {ranking: precision_by_category(labels, good, scores) for ranking, scores in rankings.items()}
    goods, totals = np.bincount(labels, weights=good).astype(int), np.bincount(labels)
    rows = [
        CategoryPrecision(
            str(name),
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
