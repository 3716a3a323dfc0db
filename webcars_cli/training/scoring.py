"""Scoring images from their features: first without a model, and then with out-of-fold predictions.

`train` runs this on the crawl, and `report map` on a copy with planted noise.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..model.sampling import TrainingData
from ..progress import Progress
from ..ranking.blocks import blocks
from ..ranking.labels import Labels, assign_folds
from ..ranking.posterior import Posterior, fit_mixture
from ..ranking.relevance_feedback import apply_marks
from ..ranking.signals import OutOfFold, SignalInputs, initial_scores
from ..ranking.zero_shot import match_phrases
from ..records import Category, Features, Outputs
from ..settings import TrainSettings
from .embed import Embedder
from .frozen_model import HeadTrainer
from .negatives_and_marks import Supervision, with_negatives

Predict = Callable[[np.ndarray], Outputs]  # a trained model's outputs for some rows

FOLDS = 5
ROUNDS_BEFORE_HEADS = 4
ROUNDS_AFTER_HEADS = 2


@dataclass(frozen=True)
class Scoring:
    """The scores so far, and all that is needed to fit a model and score again."""

    inputs: SignalInputs
    posterior: Posterior
    supervision: Supervision
    heads: HeadTrainer


def score_without_model(
    features: Features,
    labelled: Labels,
    categories: Sequence[Category],
    supervision: Supervision,
    settings: TrainSettings,
    embedder: Embedder,
) -> Scoring:
    """Return first scores, and the negatives mined by them. `features` ends with any negatives of the user's."""
    count = len(labelled.rows)
    heads, pooled, zero_shot = HeadTrainer(features, count, embedder.backbone.device), features.pooled[:count], None
    if embedder.backbone.weights.reads_text:
        phrases = settings.unwanted, settings.builtin_unwanted
        zero_shot = match_phrases(pooled, labelled, categories, *phrases, embedder.embed_phrases)
    inputs = SignalInputs(labelled, pooled, heads.whitened[:count], zero_shot)
    posterior = _fit_mixture_with_marks(inputs, initial_scores(inputs), supervision, ROUNDS_BEFORE_HEADS)
    supervision = with_negatives(supervision, inputs, posterior, np.arange(count, len(features)), settings.method)
    return Scoring(inputs, posterior, supervision, heads)


def score_with_heads(
    scoring: Scoring, settings: TrainSettings, rng: np.random.Generator, progress: Progress
) -> Scoring:
    """Return the default scores: from heads on the cached features, which draw images by their scores so far."""

    def fit(data: TrainingData) -> Predict:
        return partial(scoring.heads.predict, scoring.heads.fit(data, settings, rng))

    return rescore(scoring, cross_validate(scoring, fit, FOLDS, scoring.posterior.scores, rng, progress))


def cross_validate(
    scoring: Scoring,
    fit: Callable[[TrainingData], Predict],
    folds: int,
    weights: np.ndarray,
    rng: np.random.Generator,
    progress: Progress,
) -> OutOfFold:
    """Return each image's prediction by a model that did not train on it, or with one fold by one that did."""
    labelled = scoring.inputs.labelled
    fold_of = assign_folds(labelled.labels, labelled.copy_groups, folds, rng)
    logits, responses = np.zeros((len(fold_of), labelled.n_classes), np.float16), np.zeros(len(fold_of), np.float32)
    for fold in progress.track(range(folds), "Fitting held-out models", folds, "models") if folds > 1 else [0]:
        predict = fit(scoring.supervision.training_data(labelled, weights, (fold_of != fold) | (folds == 1)))
        held = np.flatnonzero(fold_of == fold)
        for rows in (held[block] for block in blocks(len(held))):
            outputs = predict(rows)
            logits[rows], responses[rows] = outputs.logits, outputs.responses.max(axis=1)
    return OutOfFold(logits, responses if scoring.supervision.regularise else None)


def rescore(scoring: Scoring, predictions: OutOfFold) -> Scoring:
    inputs = replace(scoring.inputs, out_of_fold=predictions)
    posterior = _fit_mixture_with_marks(inputs, scoring.posterior.scores, scoring.supervision, ROUNDS_AFTER_HEADS)
    return replace(scoring, inputs=inputs, posterior=posterior)


def _fit_mixture_with_marks(
    inputs: SignalInputs, scores: np.ndarray, supervision: Supervision, rounds: int
) -> Posterior:
    posterior = fit_mixture(inputs, scores, supervision.trainable & (supervision.marks != 0), rounds)
    return apply_marks(inputs, posterior, supervision.marks)
