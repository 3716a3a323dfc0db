"""Fitting the model, and giving every training image a held-out score."""

import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..choices import Method, Role, Stage
from ..disk import atomic_path
from ..duplicates import dedupe_if_stale
from ..errors import InputError, NotReadyError
from ..model.device import explaining_memory
from ..model.distributed import on_rank_zero
from ..parallel import one_blas_thread
from ..progress import SILENT, Progress
from ..ranking.posterior import drop_reasons, warnings
from ..reasons import NO_CONTENT, Reason
from ..records import Epoch, Score
from ..settings import TrainSettings
from ..state import freshness
from ..state.damage import repairing, restore
from ..state.remembered import as_flags, load_flags, remembering
from ..store import candidates, scores
from ..store.runs import record_run
from ..store.scores import CopyGroup
from ..store.workspace import Location, Workspace, open_workspace
from .embed import Embedder
from .finetune import remove_scratch
from .fitting import fit_finetuned, fit_frozen, load_training_set
from .scoring import Scoring

_OUR_FILE = re.compile(r"\.?[0-9a-f]{32}\.(safetensors|png|partial)")


@dataclass(frozen=True)
class TrainResult:
    method: Method
    backbone: str
    revision: str
    device: str
    model: str  # the classifier's file, relative to the workspace
    photos: int  # copies count once in each category
    embedded: int  # images that were not in the feature cache
    regulariser: bool
    mined_negatives: int
    given_negatives: int
    flags: dict[str, list[str]]  # warnings, by category
    notes: list[str]
    history: list[Epoch]  # of fine-tuning
    plot: Path | None  # of that history


def train(workspace: Location, settings: TrainSettings | None = None, *, progress: Progress = SILENT) -> TrainResult:
    """Dedupe what is unchecked, embed what is not cached, score every image, and save a final classifier.

    With no `settings`, those that the workspace remembers.
    """
    with on_rank_zero(settings.device if settings else TrainSettings.device), open_workspace(workspace) as opened:
        settings = settings or TrainSettings(**load_flags(opened, Stage.TRAIN))
        restore(opened)
        _require_images(opened)
        with remembering(opened, Stage.TRAIN, as_flags(settings)), explaining_memory(), one_blas_thread():
            embedder = Embedder(settings, progress)
            if settings.unwanted and not embedder.backbone.weights.reads_text:
                raise InputError(
                    f"--unwanted needs a backbone that reads text, and {settings.backbone} does not. "
                    "--reset forgets earlier phrases."
                )
            return repairing(opened, partial(_train, opened, settings, embedder, progress))


def _require_images(workspace: Workspace) -> None:
    if not candidates.has_stored(workspace.db, Role.TRAIN):
        raise NotReadyError("There are no training pictures, or none whole. Run `webcars crawl` or `webcars import`.")


def _train(workspace: Workspace, settings: TrainSettings, embedder: Embedder, progress: Progress) -> TrainResult:
    db, root, weights = workspace.db, workspace.root, embedder.backbone.weights
    dedupe_if_stale(workspace, progress)
    _require_images(workspace)  # all may have proved damaged
    # Now, since marks may be made while this runs.
    inputs = freshness.inputs(workspace, Stage.TRAIN) | {"weights": weights.revision}
    given = load_training_set(workspace, settings, embedder)
    fit = partial(fit_finetuned, root) if settings.finetune else fit_frozen
    (scoring, classifier, history), names = fit(given, settings, embedder, progress), given.names
    flags = dict(zip(names, warnings(scoring.inputs, scoring.posterior, names), strict=True))
    # A new file name each time: the old model must outlive a kill before the commit.
    model = root / "models" / f"{uuid.uuid4().hex}.safetensors"
    result = TrainResult(
        method=settings.method,
        backbone=weights.name,
        revision=weights.revision,
        device=str(embedder.backbone.device),
        model=model.relative_to(root).as_posix(),
        photos=len(given.copy_groups),
        embedded=embedder.images_embedded,
        regulariser=scoring.supervision.regularise,
        mined_negatives=int(scoring.supervision.mined.sum()),
        given_negatives=len(given.files) - len(given.copy_groups),
        flags={name: found for name, found in flags.items() if found},
        notes=_notes(scoring, names),
        history=history,
        plot=_plot(history, model.with_suffix(".png")),
    )
    classifier.save(model, settings, weights)
    with db.atomic():
        run_id = record_run(db, Stage.TRAIN, settings, result, inputs)
        scores.replace_scores(db, run_id, _scored(given.copy_groups, scoring, names))
    for path in model.parent.iterdir():
        if path.stem != model.stem and _OUR_FILE.fullmatch(path.name):
            path.unlink()
    if settings.finetune:
        remove_scratch(root)
    return result


def _plot(history: list[Epoch], path: Path) -> Path | None:
    if not history:
        return None
    from ..pages.plots import training_curves

    with atomic_path(path) as unfinished:
        unfinished.write_bytes(training_curves(history))
    return path


def _scored(
    copy_groups: list[CopyGroup], scoring: Scoring, names: list[str]
) -> Iterator[tuple[CopyGroup, Score, str | None]]:
    posterior, reasons = scoring.posterior, drop_reasons(scoring.inputs, scoring.posterior)
    predictions = scoring.inputs.out_of_fold
    assert predictions is not None
    columns = zip(
        np.where([copy_group.excluded in NO_CONTENT for copy_group in copy_groups], 0, posterior.scores).tolist(),
        predictions.probabilities(scoring.inputs.labelled.labels).tolist(),
        reasons.tolist(),
        [
            names[other] if why == Reason.OTHER_CATEGORY else None
            for other, why in zip(posterior.best_other, reasons, strict=True)
        ],
        posterior.suggested_scores.tolist(),
        predictions.probabilities(posterior.best_other).tolist(),
        strict=True,
    )
    return (
        (copy_group, Score(*values), None if copy_group.excluded else "negative" if mined else "example")
        for copy_group, values, mined in zip(copy_groups, columns, scoring.supervision.mined, strict=True)
    )


def _notes(scoring: Scoring, names: list[str]) -> list[str]:
    notes = []
    if len(names) == 1:
        notes.append("With one category, pictures cannot be judged against others, and class_score is always 1.")
    if (zero_shot := scoring.inputs.zero_shot) is None:
        return [*notes, "This backbone reads no text, so names and unwanted phrases were not used."]
    wanting: dict[str, list[str]] = {}
    for name, kinds in zip(names, zero_shot.wanted_reasons, strict=True):
        for kind in kinds:
            wanting.setdefault(kind, []).append(name)
    for kind, held in wanting.items():
        listed = ", ".join(held[:5]) + (f" and {len(held) - 5:,} more" if len(held) > 5 else "")
        notes.append(f"'{kind}' describes most of {listed}, so it does not count against pictures there.")
    return notes
