"""Fitting the model, and giving every training picture a held-out score."""

from __future__ import annotations

import uuid
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from sqlite_utils import Database

from ..errors import InputError, NotReadyError
from ..progress import SILENT, Progress
from ..ranking.labelled import Labelled
from ..ranking.scores import doubts, warnings
from ..records import Score
from ..settings import Method, Role, TrainSettings
from ..store import candidates, scores
from ..store.runs import last_run, ran_with, record_run
from ..store.scores import Photo
from ..store.workspace import Location, open_workspace
from .dedupe import dedupe

if TYPE_CHECKING:
    from .scoring import Scoring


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


def train(
    workspace: Location, settings: TrainSettings = TrainSettings(), *, progress: Progress = SILENT
) -> TrainResult:
    """Dedupe what is unchecked, embed what is not cached, score every picture, and save a final classifier."""
    with open_workspace(workspace) as opened:
        db = opened.db
        if not candidates.count_stored(db, Role.TRAIN):
            raise NotReadyError("There are no training pictures. Run `webcars crawl` or `webcars import` first.")
        # These load torch, which `run` does not need when there is nothing to train.
        from .classifier import save_classifier
        from .embed import Embedder
        from .scoring import Scoring

        embedder = Embedder(settings.backbone, settings.device, progress)
        if settings.unwanted and not embedder.backbone.weights.reads_text:
            raise InputError(f"--unwanted needs a backbone that reads text, and {settings.backbone} does not.")
        dedupe(workspace, progress=progress)
        photos = scores.training_photos(db)
        negatives = list(candidates.negative_files(db).items())
        categories, labels = scores.label_photos(db, photos)
        names = [category.name for category in categories]
        scoring = Scoring(
            embedder.pictures(opened, [(photo.sha256, photo.path) for photo in photos] + negatives),
            Labelled(labels, np.array([photo.sha256 for photo in photos])),
            categories,
            np.array([photo.excluded is None for photo in photos]),
            settings,
            embedder,
            progress,
        )
        flags = dict(zip(names, warnings(scoring.evidence, scoring.belief, names), strict=True))
        result = TrainResult(
            method=settings.method,
            backbone=embedder.backbone.weights.name,
            revision=embedder.backbone.weights.revision,
            device=str(embedder.backbone.device),
            model=f"models/{uuid.uuid4().hex}.safetensors",
            photos=len(photos),
            embedded=embedder.pictures_embedded,
            regulariser=scoring.regularised,
            mined_negatives=int(scoring.mined.sum()),
            given_negatives=len(negatives),
            flags={name: found for name, found in flags.items() if found},
            notes=_notes(scoring, names),
        )
        # A new file name each time: the old model must outlive a kill before the commit.
        save_classifier(scoring.fit_classifier(), opened.root / result.model)
        with db.atomic():
            run_id = record_run(db, "train", _inputs(db, settings), result)
            scores.replace_scores(db, run_id, _scored(photos, scoring, names))
        for path in (opened.root / "models").glob("*.safetensors"):
            if path != opened.root / result.model:
                path.unlink()
        return result


def is_trained(workspace: Location, settings: TrainSettings, progress: Progress) -> bool:
    """Whether the last training had these settings and today's pictures."""
    with open_workspace(workspace) as opened:
        dedupe(workspace, progress=progress)
        return ran_with(last_run(opened.db, "train"), _inputs(opened.db, settings))


def _inputs(db: Database, settings: TrainSettings) -> dict[str, object]:
    negative_rows = candidates.count_stored(db, Role.NEGATIVE)
    return {"options": settings, "inputs": scores.inputs_digest(db), "negative_rows": negative_rows}


def _scored(photos: list[Photo], scoring: Scoring, names: list[str]) -> list[tuple[Photo, Score, str | None]]:
    belief, labelled = scoring.belief, scoring.evidence.labelled
    class_scores, reasons = scoring.class_scores(), doubts(scoring.evidence, belief)
    judged = zip(
        np.where([photo.excluded == "blank" for photo in photos], 0, belief.scores).tolist(),
        labelled.own(class_scores).tolist(),
        reasons.tolist(),
        [
            names[other] if why == "other-category" else None
            for other, why in zip(belief.best_other, reasons, strict=True)
        ],
        belief.suggested_scores.tolist(),
        class_scores[labelled.rows, belief.best_other].tolist(),
        strict=True,
    )
    return [
        (photo, Score(*values), None if photo.excluded else "negative" if mined else "example")
        for photo, values, mined in zip(photos, judged, scoring.mined, strict=True)
    ]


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
