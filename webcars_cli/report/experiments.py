"""The paper's experiments: the six variants and several group sizes, at several levels of planted noise."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean

from ..choices import Method
from ..disk import atomic_path
from ..duplicates import dedupe_if_stale
from ..model.distributed import on_rank_zero
from ..model.memory import explaining_memory
from ..pages.plots import accuracy_by_group_size
from ..parallel import one_blas_thread
from ..progress import SILENT, Progress
from ..records import as_json
from ..settings import ExperimentSettings, TrainSettings
from ..state import freshness
from ..state.damage import repairing
from ..store.runs import record_run, results_by_settings
from ..store.workspace import Location, Workspace, open_workspace
from ..training import TrialRunner, remove_scratch


@dataclass(frozen=True)
class ExperimentRow:
    """Means over the seeds. MAP needs planted noise, and accuracy a test set."""

    method: Method
    group_size: int
    noise: int  # per cent
    map: float | None
    accuracy: float | None


@dataclass(frozen=True)
class Experiments:
    rows: list[ExperimentRow]
    seeds: int
    plot: Path | None


def report_experiments(
    workspace: Location,
    design: ExperimentSettings = ExperimentSettings(),
    training: TrainSettings = TrainSettings(),
    *,
    progress: Progress = SILENT,
) -> Experiments:
    """Train throwaway models as the paper does, and measure each. Finished trials are kept, so it carries on."""
    with on_rank_zero(training.device), open_workspace(workspace) as opened, explaining_memory(), one_blas_thread():
        return repairing(opened, partial(_experiment, opened, design, training, progress))


def _experiment(
    workspace: Workspace, design: ExperimentSettings, training: TrainSettings, progress: Progress
) -> Experiments:
    db = workspace.db
    dedupe_if_stale(workspace, progress)
    runner = TrialRunner(workspace, training, design.noise, progress)
    inputs = freshness.trial_inputs(workspace, runner.embedder.backbone.weights.revision)
    finished = results_by_settings(db, "trial")
    seeds = range(training.seed, training.seed + design.seeds)
    trials = list(product(_variants(design, training), design.noise, seeds))
    outcomes: dict[tuple[Method, int, int], list[dict[str, float | None]]] = defaultdict(list)
    for (method, group_size), noise, seed in progress.track(trials, "Experiments", len(trials), "trials"):
        settings = replace(training, method=method, group_size=group_size, seed=seed)
        if training.finetune:  # as in the paper, every variant takes as many steps, however large its groups
            settings = replace(settings, passes=training.passes * group_size / training.group_size)
        key = {"options": replace(settings, device="auto"), "noise": noise, "inputs": inputs}
        if (result := finished.get(as_json(key))) is None:
            result = vars(runner.run(settings, noise))
            record_run(db, "trial", key, result)
        outcomes[method, group_size, noise].append(result)
    if training.finetune:
        remove_scratch(workspace.root)
    rows = [ExperimentRow(*key, _mean(found, "map"), _mean(found, "accuracy")) for key, found in outcomes.items()]
    return Experiments(rows, design.seeds, _plot(rows, workspace.root / "accuracy-by-group-size.png"))


def _variants(design: ExperimentSettings, training: TrainSettings) -> Iterator[tuple[Method, int]]:
    yield from ((method, training.group_size if method.groups else 1) for method in Method)
    yield from ((Method.RGT_AT_R, size) for size in design.group_sizes if size != training.group_size)


def _mean(results: list[dict[str, float | None]], figure: str) -> float | None:
    values = [value for result in results if (value := result[figure]) is not None]
    return fmean(values) if values else None


def _plot(rows: list[ExperimentRow], path: Path) -> Path | None:
    """Draw the paper's Figure 4, which runs K = 1 without the regulariser, and return its file."""
    curves: dict[int, dict[int, float]] = defaultdict(dict)
    for row in rows:
        if row.accuracy is not None and row.method in (Method.AP_AT, Method.RGT_AT_R):
            curves[row.noise][row.group_size] = row.accuracy
    if not curves:
        return None
    with atomic_path(path) as unfinished:
        unfinished.write_bytes(accuracy_by_group_size(curves))
    return path
