"""The model at work on a set of features: mine negatives, fit held-out heads, and score every picture.

`train` runs this on the crawl, and `report map` on a copy with planted noise.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from ..model.fit import DeviceFeatures, Lesson, apply_head, fit_head
from ..progress import Progress
from ..ranking.cut import CONFIDENT
from ..ranking.folds import assign_folds
from ..ranking.labelled import Labelled
from ..ranking.scores import mine_negatives, refine
from ..ranking.signals import Evidence, HeldOut, first_belief
from ..ranking.whitening import fit_whitening
from ..ranking.wording import read_pictures
from ..records import Category, Features
from ..settings import TrainSettings
from .classifier import Classifier
from .embed import Embedder

FOLDS = 5
ROUNDS_BEFORE_HEADS = 4
ROUNDS_AFTER_HEADS = 2
LEAST_NEGATIVES = 5  # with fewer, some fold's detector would have next to none


class Scoring:
    """`features` holds the labelled pictures, followed by any negatives of the user's."""

    def __init__(
        self,
        features: Features,
        labelled: Labelled,
        categories: Sequence[Category],
        may_teach: np.ndarray,
        settings: TrainSettings,
        embedder: Embedder,
        progress: Progress,
    ) -> None:
        self._names = [category.name for category in categories]
        self._may_teach, self._settings, self._progress = may_teach, settings, progress
        self._rng = np.random.default_rng(settings.seed)
        count = len(labelled.rows)
        self._given_negatives = np.arange(count, len(features))

        self._whitening = fit_whitening(features[:count])
        whitened = self._whitening.apply(features)
        self._features = DeviceFeatures(whitened, embedder.backbone.device)
        pooled, reading = features.pooled[:count], None
        if embedder.backbone.weights.reads_text:
            phrases = settings.unwanted, settings.builtin_unwanted
            reading = read_pictures(pooled, labelled, categories, *phrases, embedder.phrases)
        self.evidence = Evidence(labelled, pooled, whitened.pooled[:count], reading)

        self.belief = refine(self.evidence, first_belief(self.evidence), may_teach, ROUNDS_BEFORE_HEADS)
        self.mined = mine_negatives(self.evidence, self.belief) & may_teach
        enough = int(self.mined.sum()) + len(self._given_negatives) >= LEAST_NEGATIVES
        self.regularised = settings.method.regularises and enough
        self._held_out = self._fit_folds()
        self.evidence = replace(self.evidence, held_out=self._held_out)
        self.belief = refine(self.evidence, self.belief.scores, may_teach, ROUNDS_AFTER_HEADS)

    def class_scores(self) -> np.ndarray:
        """The paper's score, held out: each picture's probability for each category."""
        return softmax(self._held_out.logits, axis=1)

    def fit_classifier(self) -> Classifier:
        """The final model, from all pictures. Confidently misfiled ones teach the category that they show."""
        belief = self.belief
        misfiled = belief.suggested_scores >= CONFIDENT
        labels = np.where(misfiled, belief.best_other, self.evidence.labelled.labels)
        weights = np.where(misfiled, belief.suggested_scores, belief.scores)
        with self._progress.task("Fitting the classifier", 1, "heads") as advance:
            head = fit_head(self._features, self._lesson(labels, weights, self._may_teach), self._settings, self._rng)
            advance(1)
        return Classifier(self._names, self._whitening, head.state_dict(), self._name_weights())

    def _name_weights(self) -> np.ndarray:
        """The names as a linear classifier, scaled to count beside the head as far as they proved right."""
        reading, reliability = self.evidence.reading, self.belief.comparison.reliability
        if reading is None:
            return np.zeros((len(self._names), len(self._whitening.mean)), np.float32)
        return reading.name_vectors * (reliability(reading.names) / (reliability(self._held_out.logits) or 1))

    def _fit_folds(self) -> HeldOut:
        labelled = self.evidence.labelled
        folds = assign_folds(labelled.labels, labelled.copy_groups, FOLDS, self._rng)
        logits = np.zeros((len(folds), labelled.categories), np.float32)
        responses = np.zeros(len(folds), np.float32)
        for fold in self._progress.track(range(FOLDS), "Fitting held-out heads", FOLDS, "heads"):
            lesson = self._lesson(labelled.labels, self.belief.scores, self._may_teach & (folds != fold))
            head = fit_head(self._features, lesson, self._settings, self._rng)
            rows = np.flatnonzero(folds == fold)
            logits[rows], responses[rows] = apply_head(head, self._features, rows)
        return HeldOut(logits, responses if self.regularised else None)

    def _lesson(self, labels: np.ndarray, weights: np.ndarray, allowed: np.ndarray) -> Lesson:
        negatives = [np.flatnonzero(self.mined & allowed), self._given_negatives] if self.regularised else []
        return Lesson(len(self._names), labels, (weights + 0.01) * (allowed & ~self.mined), negatives)
