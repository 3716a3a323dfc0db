"""From a workspace's images to their scores and a classifier, with the backbone frozen or fine-tuned."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..choices import Purpose
from ..errors import InputError
from ..model.sampling import TrainingData
from ..progress import Progress
from ..ranking import CONFIDENT
from ..ranking.labels import Labels
from ..ranking.outliers import OutlierDetector, fit_outlier_detector
from ..records import Epoch
from ..settings import TrainSettings
from ..store import candidates, scores
from ..store.marks import current_marks
from ..store.workspace import Workspace
from .classifier import Classifier
from .embed import Embedder
from .finetune import Finetuner, FinetuneRun
from .frozen_model import FrozenModel
from .negatives_and_marks import Supervision
from .scoring import Predict, Scoring, cross_validate, rescore, score_with_heads, score_without_model

_OUTLIER_SAMPLE = 100  # images of each category


@dataclass(frozen=True)
class TrainingSet:
    copy_groups: list[scores.CopyGroup]
    names: list[str]
    files: list[tuple[str, str]]  # (sha256, stored path) of the groups' leaders, then of the user's negatives
    scoring: Scoring


class Fitted(NamedTuple):
    scoring: Scoring
    classifier: Classifier
    history: list[Epoch]


def load_training_set(workspace: Workspace, settings: TrainSettings, embedder: Embedder) -> TrainingSet:
    """Return the workspace's copy groups, embedded and scored without a model."""
    db, marks = workspace.db, current_marks(workspace.db, Purpose.REVIEW)
    copy_groups = scores.training_copy_groups(db)
    files = [*(copy_group.file for copy_group in copy_groups), *candidates.negative_files(db).items()]
    categories, labels = scores.label_copy_groups(db, copy_groups)
    known, label_of = Supervision.unmarked(len(copy_groups)), {c.name: label for label, c in enumerate(categories)}
    for row, copy_group in enumerate(copy_groups):
        if copy_group.excluded:
            known.trainable[row] = False
        elif (mark := marks.get((copy_group.category, copy_group.sha256))) and mark.good is not None:
            known.marks[row], known.moved_to[row] = mark.good, label_of.get(mark.moved_to or "", -1)
    labelled = Labels(np.array(labels), np.array([copy_group.sha256 for copy_group in copy_groups], "S64"))
    features = embedder.embed_images(workspace.root, files)
    scoring = score_without_model(features, labelled, categories, known, settings, embedder)
    return TrainingSet(copy_groups, list(label_of), files, scoring)


def fit_frozen(given: TrainingSet, settings: TrainSettings, embedder: Embedder, progress: Progress) -> Fitted:
    """Return held-out scores and a final head, in which confidently misfiled images teach their true category."""
    scoring = score_with_heads(given.scoring, settings, rng := np.random.default_rng(settings.seed), progress)
    posterior, heads, known = scoring.posterior, scoring.heads, scoring.supervision
    misfiled = (posterior.suggested_scores >= CONFIDENT) & np.isnan(known.marks)
    weights = np.where(misfiled, posterior.suggested_scores, posterior.scores)
    data = known.training_data(scoring.inputs.labelled, weights)
    data = replace(data, labels=np.where(misfiled, posterior.best_other, data.labels))
    with progress.task("Fitting the classifier", 1, "heads") as advance:
        head = heads.fit(data, settings, rng).cpu()
        advance(1)
    model = FrozenModel(embedder.backbone, heads.whitening, head, _zero_shot_weights(scoring))
    outliers = _outlier_detector(scoring, lambda rows: model.predict_features(heads.features[rows]))
    return Fitted(scoring, Classifier(given.names, model, outliers, embedder), [])


def fit_finetuned(
    root: Path, given: TrainingSet, settings: TrainSettings, embedder: Embedder, progress: Progress
) -> Fitted:
    scoring, finetuner = given.scoring, Finetuner(root, given.files, embedder.backbone.weights, progress)
    evenly = np.ones(len(given.copy_groups))  # as in the paper, wrong images are drawn as often as right ones

    def tune(data: TrainingData) -> FinetuneRun:
        if not data.weights.any():
            raise InputError("There are too few pictures to fine-tune on. Add some, or lower --folds.")
        return finetuner.fit(data, settings)

    def fit(data: TrainingData) -> Predict:
        return partial(finetuner.predict, (final if settings.folds == 1 else tune(data)).model)

    final = tune(scoring.supervision.training_data(scoring.inputs.labelled, evenly))
    rng = np.random.default_rng(settings.seed)
    scoring = rescore(scoring, cross_validate(scoring, fit, settings.folds, evenly, rng, progress))
    outliers = _outlier_detector(scoring, partial(finetuner.predict, final.model))
    return Fitted(scoring, Classifier(given.names, final.model, outliers, embedder), final.history)


def _outlier_detector(scoring: Scoring, predict: Predict) -> OutlierDetector:
    labelled = scoring.inputs.labelled
    # Within a category the images stand in the order of their hashes, so the first are a random sample.
    rows = np.concatenate([members[:_OUTLIER_SAMPLE] for members in labelled.members])
    sample, weights = Labels(labelled.labels[rows], labelled.copy_groups[rows]), scoring.posterior.scores[rows] + 1e-3
    return fit_outlier_detector(predict(rows), sample, weights, detects=scoring.supervision.regularise)


def _zero_shot_weights(scoring: Scoring) -> np.ndarray:
    """Return the names as a linear classifier, scaled to count beside the head as far as they proved right."""
    inputs, inverse_temperatures = scoring.inputs, scoring.posterior.source.class_odds.inverse_temperatures
    if inputs.zero_shot is None:
        return np.zeros((inputs.labelled.n_classes, inputs.pooled.shape[1]), np.float32)
    return inputs.zero_shot.name_vectors * (inverse_temperatures["names"] / (inverse_temperatures["head"] or 1))
