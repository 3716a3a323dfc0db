"""Fitting the model, and giving every training picture a held-out score."""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..atomic import atomic_path
from ..choices import Method, Role, Stage
from ..errors import InputError, NotReadyError
from ..parallel import one_blas_thread
from ..progress import SILENT, Progress
from ..ranking.scores import doubts, warnings
from ..reasons import VOID, Reason
from ..records import Epoch, Score
from ..settings import TrainSettings
from ..store import candidates, scores
from ..store.damage import repairing
from ..store.remembered import as_flags, recall, remembering
from ..store.runs import record_run
from ..store.scores import Photo
from ..store.workspace import Location, Workspace, no_workspace, open_workspace, workspace_exists
from . import freshness
from .dedupe import dedupe_unchecked

if TYPE_CHECKING:
    from .embed import Embedder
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
    embedded: int  # pictures that were not in the feature cache
    regulariser: bool
    mined_negatives: int
    given_negatives: int
    flags: dict[str, list[str]]  # by category
    notes: list[str]
    history: list[Epoch]  # of fine-tuning
    plot: Path | None  # of that history


def train(workspace: Location, settings: TrainSettings | None = None, *, progress: Progress = SILENT) -> TrainResult:
    """Dedupe what is unchecked, embed what is not cached, score every picture, and save a final classifier.

    With no `settings`, those that the workspace remembers.
    """
    if not workspace_exists(workspace):  # say so before loading torch
        raise no_workspace(workspace)
    from ..model.device import explaining_memory
    from ..model.team import teamwork
    from .embed import Embedder

    with teamwork(settings.device if settings else TrainSettings.device), open_workspace(workspace) as opened:
        settings = settings or TrainSettings(**recall(opened, Stage.TRAIN))
        _require_pictures(opened)
        with remembering(opened, Stage.TRAIN, as_flags(settings)), explaining_memory(), one_blas_thread():
            embedder = Embedder(settings, progress)
            if settings.unwanted and not embedder.backbone.weights.reads_text:
                raise InputError(
                    f"--unwanted needs a backbone that reads text, and {settings.backbone} does not. "
                    "--reset forgets earlier phrases."
                )
            return repairing(opened, partial(_train, opened, settings, embedder, progress))


def _require_pictures(workspace: Workspace) -> None:
    if not candidates.has_stored(workspace.db, Role.TRAIN):
        raise NotReadyError("There are no training pictures. Run `webcars crawl` or `webcars import` first.")


def _train(workspace: Workspace, settings: TrainSettings, embedder: Embedder, progress: Progress) -> TrainResult:
    from .finetune import tidy
    from .learning import first_look, learn_end_to_end, learn_frozen

    db, root, weights = workspace.db, workspace.root, embedder.backbone.weights
    dedupe_unchecked(workspace, progress)
    _require_pictures(workspace)  # all may have proved damaged
    # Now, since marks may be made while this runs.
    inputs = freshness.inputs(workspace, Stage.TRAIN) | {"weights": weights.revision}
    given = first_look(workspace, settings, embedder, progress)
    scoring, names = given.scoring, given.names
    if settings.finetune:
        classifier, history = learn_end_to_end(root, given, settings, embedder, progress)
    else:
        classifier, history = learn_frozen(given, embedder), []
    flags = dict(zip(names, warnings(scoring.evidence, scoring.belief, names), strict=True))
    # A new file name each time: the old model must outlive a kill before the commit.
    model = root / "models" / f"{uuid.uuid4().hex}.safetensors"
    result = TrainResult(
        method=settings.method,
        backbone=weights.name,
        revision=weights.revision,
        device=str(embedder.backbone.device),
        model=model.relative_to(root).as_posix(),
        photos=len(given.photos),
        embedded=embedder.pictures_embedded,
        regulariser=scoring.regularised,
        mined_negatives=int(scoring.mined.sum()),
        given_negatives=len(given.files) - len(given.photos),
        flags={name: found for name, found in flags.items() if found},
        notes=_notes(scoring, names),
        history=history,
        plot=_plot(history, model.with_suffix(".png")),
    )
    classifier.save(model, settings, weights)
    with db.atomic():
        run_id = record_run(db, Stage.TRAIN, settings, result, inputs)
        scores.replace_scores(db, run_id, _scored(given.photos, scoring, names))
    for path in model.parent.iterdir():
        if path.stem != model.stem and _OUR_FILE.fullmatch(path.name):
            path.unlink()
    if settings.finetune:
        tidy(root)
    return result


def _plot(history: list[Epoch], path: Path) -> Path | None:
    if not history:
        return None
    from ..pages.plots import training_curves

    with atomic_path(path) as unfinished:
        unfinished.write_bytes(training_curves(history))
    return path


def _scored(photos: list[Photo], scoring: Scoring, names: list[str]) -> Iterator[tuple[Photo, Score, str | None]]:
    belief, reasons = scoring.belief, doubts(scoring.evidence, scoring.belief)
    judged = zip(
        np.where([photo.excluded in VOID for photo in photos], 0, belief.scores).tolist(),
        scoring.judged.probabilities(scoring.evidence.labelled.labels).tolist(),
        reasons.tolist(),
        [
            names[other] if why == Reason.OTHER_CATEGORY else None
            for other, why in zip(belief.best_other, reasons, strict=True)
        ],
        belief.suggested_scores.tolist(),
        scoring.judged.probabilities(belief.best_other).tolist(),
        strict=True,
    )
    return (
        (photo, Score(*values), None if photo.excluded else "negative" if mined else "example")
        for photo, values, mined in zip(photos, judged, scoring.mined, strict=True)
    )


def _notes(scoring: Scoring, names: list[str]) -> list[str]:
    notes = []
    if len(names) == 1:
        notes.append("With one category, pictures cannot be judged against others, and class_score is always 1.")
    if (reading := scoring.evidence.reading) is None:
        return [*notes, "This backbone reads no text, so names and unwanted phrases were not used."]
    wanting: dict[str, list[str]] = {}
    for name, kinds in zip(names, reading.wanted_kinds, strict=True):
        for kind in kinds:
            wanting.setdefault(kind, []).append(name)
    for kind, held in wanting.items():
        listed = ", ".join(held[:5]) + (f" and {len(held) - 5:,} more" if len(held) > 5 else "")
        notes.append(f"'{kind}' describes most of {listed}, so it does not count against pictures there.")
    return notes
