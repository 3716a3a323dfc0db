"""From a workspace's photos to their scores and a classifier, with the backbone frozen or fine-tuned."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from sqlite_utils import Database

from ..choices import Purpose
from ..errors import InputError
from ..model.sampling import Lesson
from ..progress import Progress
from ..ranking.labelled import Labelled
from ..records import Category, Epoch
from ..settings import TrainSettings
from ..store import candidates, scores
from ..store.marks import current_marks
from ..store.scores import Photo
from ..store.workspace import Workspace
from .classifier import Classifier
from .embed import Embedder
from .finetune import Finetuning, Tuned
from .scoring import Guidance, Look, Scoring


@dataclass(frozen=True)
class TrainingSet:
    photos: list[Photo]
    names: list[str]
    files: list[tuple[str, str]]  # (sha256, stored path) of the photos, then of the user's negatives
    scoring: Scoring


def first_look(workspace: Workspace, settings: TrainSettings, embedder: Embedder, progress: Progress) -> TrainingSet:
    """Embed the photos, and score them without a head, which is enough to mine negatives."""
    db = workspace.db
    photos = scores.training_photos(db)
    files = [(photo.sha256, photo.path) for photo in photos] + list(candidates.negative_files(db).items())
    categories, labels = scores.label_photos(db, photos)
    scoring = Scoring(
        embedder.pictures(workspace.root, files),
        Labelled(np.array(labels), np.array([photo.sha256 for photo in photos], "S64")),
        categories,
        _guidance(db, photos, categories),
        settings,
        embedder,
        progress,
    )
    return TrainingSet(photos, [category.name for category in categories], files, scoring)


def learn_frozen(given: TrainingSet, embedder: Embedder) -> Classifier:
    given.scoring.judge_by_heads()
    model, look = given.scoring.fit_frozen()
    return Classifier(given.names, model, given.scoring.familiarity(look), embedder)


def learn_end_to_end(
    root: Path, given: TrainingSet, settings: TrainSettings, embedder: Embedder, progress: Progress
) -> tuple[Classifier, list[Epoch]]:
    scoring, finetuning = given.scoring, Finetuning(root, given.files, embedder.backbone.weights, progress)
    evenly = np.ones(len(given.photos))  # as in the paper, wrong pictures are drawn as often as right ones

    def tune(lesson: Lesson) -> Tuned:
        if not lesson.weights.any():
            raise InputError("There are too few pictures to fine-tune on. Add some, or lower --folds.")
        return finetuning.fit(lesson, settings)

    final = tune(scoring.lesson(evenly))

    def learn(lesson: Lesson) -> Look:
        return partial(finetuning.look, (final if settings.folds == 1 else tune(lesson)).model)

    scoring.judge(learn, settings.folds, evenly)
    familiarity = scoring.familiarity(partial(finetuning.look, final.model))
    return Classifier(given.names, final.model, familiarity, embedder), final.history


def _guidance(db: Database, photos: list[Photo], categories: list[Category]) -> Guidance:
    guidance, marks = Guidance.none(len(photos)), current_marks(db, Purpose.REVIEW)
    labels = {category.name: label for label, category in enumerate(categories)}
    for row, photo in enumerate(photos):
        if photo.excluded:
            guidance.may_teach[row] = False
        elif (mark := marks.get((photo.category, photo.sha256))) and mark.good is not None:
            guidance.marks[row], guidance.moved_to[row] = mark.good, labels.get(mark.moved_to or "", -1)
    return guidance
