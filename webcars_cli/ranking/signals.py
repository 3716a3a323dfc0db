"""The six measurements that a score is made from. Each is higher for an image that belongs less."""

from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from scipy.special import softmax

from .blocks import as_float32, blocks, paired_dots, take_per_row
from .class_odds import ClassOdds, ClassScores, fuse_class_scores
from .labels import CentroidSimilarity, Labels
from .zero_shot import NO_MATCH, ZeroShot

T = TypeVar("T")

ENOUGH_SIMILARITY = 0.65  # of the category's usual closeness
CLEAR_SIMILARITY = 2.0  # spreads: a usual closeness under this is partly noise, and says less
LOGITS_PER_SPREAD = 2.0  # without a text side, distance stands in for the name at this rate
FULL_WEIGHT_SIZE = 5  # images: a smaller category's own examples count for less
_LEAST_WEIGHT = 1e-3
LEAST_DISTANCE_SPREAD = 0.2  # or near-identical images would make every small difference look huge


class Signals(NamedTuple, Generic[T]):
    other_class_odds: T  # log odds of another category, taken at random, against this one
    centroid_gap: T  # how far it falls short in what sets the category apart from the others
    distance_z: T  # spreads by which it is further than usual from the category's mean image
    name_gap: T  # logits by which it matches the category's name less than is usual
    phrases: T  # logits by which the unwanted phrases beat the name
    detector: T  # how much less than usual the held-out attention detector responds


@dataclass(frozen=True)
class OutOfFold:
    """A classifier's outputs for each image. They are held out, unless it was fine-tuned without folds."""

    logits: np.ndarray
    responses: np.ndarray | None  # None when the regulariser was off

    def probabilities(self, classes: np.ndarray) -> np.ndarray:
        """Return the paper's score, for each image under the category in `classes`."""
        parts = (take_per_row(softmax(as_float32(self.logits[b]), axis=1), classes[b]) for b in blocks(len(classes)))
        return np.concatenate(list(parts))


@dataclass(frozen=True)
class SignalInputs:
    labelled: Labels
    pooled: np.ndarray
    whitened: np.ndarray
    zero_shot: ZeroShot | None
    out_of_fold: OutOfFold | None = None


class SignalSource:
    """Computes the signals, with each category's usual values weighted by the images' current `scores`."""

    def __init__(self, inputs: SignalInputs, scores: np.ndarray) -> None:
        self._inputs = inputs
        self._labelled = labelled = inputs.labelled
        self._weights = scores + _LEAST_WEIGHT
        self._raw_similarity = CentroidSimilarity(labelled, inputs.pooled, self._weights)
        self.distances = log_distances(self._raw_similarity.to(labelled.labels))

    @cached_property
    def similarity(self) -> CentroidSimilarity:
        return CentroidSimilarity(self._labelled, self._inputs.whitened, self._weights)

    @cached_property
    def class_odds(self) -> ClassOdds:
        pooled, zero_shot, out_of_fold = self._inputs.pooled, self._inputs.zero_shot, self._inputs.out_of_fold
        sources: dict[str, ClassScores] = {"means": self.similarity.to_all}
        if zero_shot:
            sources["names"] = lambda rows: as_float32(pooled[rows]) @ zero_shot.name_vectors.T
        if out_of_fold:
            sources["head"] = lambda rows: as_float32(out_of_fold.logits[rows])
        return fuse_class_scores(self._labelled, sources, self._weights)

    def class_medians(self, values: np.ndarray) -> np.ndarray:
        """Return the weighted median in each category."""
        return self._labelled.medians(values, self._weights)

    def signals(self, *, elsewhere: bool = False) -> Signals[np.ndarray]:
        """Return the signals of each image under its own category, or else under the likeliest other."""
        labelled, zero_shot, out_of_fold = self._labelled, self._inputs.zero_shot, self._inputs.out_of_fold
        classes = self.class_odds.best_other if elsewhere else labelled.labels
        other_class_odds = centroid_gap = detector = np.zeros(len(classes))
        if labelled.n_classes > 1:
            odds = self.class_odds.against_best_other if elsewhere else self.class_odds.against_own
            other_class_odds = self._size_weight(classes) * odds
            own = self.similarity.to(labelled.labels)
            usual = self.class_medians(own).clip(min=1e-6)[classes]
            clarity = (usual / (CLEAR_SIMILARITY * self._spread(own) + 1e-6)).clip(max=1) ** 2
            similarity = self.similarity.to(classes) if elsewhere else own
            centroid_gap = self._size_weight(classes) * clarity * (ENOUGH_SIMILARITY - similarity / usual)
        if out_of_fold and out_of_fold.responses is not None:
            detector = self.class_medians(out_of_fold.responses)[classes] - out_of_fold.responses
        phrases = zero_shot.margin if zero_shot else np.full(len(classes), NO_MATCH)
        return Signals(other_class_odds, centroid_gap, *self.outlier_signals(classes), phrases, detector)

    def outlier_signals(self, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the signals `distance_z` and `name_gap`."""
        zero_shot, is_own = self._inputs.zero_shot, classes is self._labelled.labels
        distances = self.distances if is_own else log_distances(self._raw_similarity.to(classes))
        spread = max(self._spread(self.distances), LEAST_DISTANCE_SPREAD)
        distance_z = self._size_weight(classes) * (distances - self.class_medians(self.distances)[classes]) / spread
        if not zero_shot:
            return distance_z, LOGITS_PER_SPREAD * distance_z
        names = zero_shot.own_name if is_own else paired_dots(self._inputs.pooled, zero_shot.name_vectors, classes)
        return distance_z, self.class_medians(zero_shot.own_name)[classes] - names

    def _size_weight(self, classes: np.ndarray) -> np.ndarray:
        return ((self._labelled.sizes - 1) / (FULL_WEIGHT_SIZE - 1)).clip(max=1)[classes]

    def _spread(self, values: np.ndarray) -> float:
        return self._labelled.spread(values, self._weights)


def log_distances(cosines: np.ndarray) -> np.ndarray:
    return np.log(1.001 - cosines)


def initial_scores(inputs: SignalInputs) -> np.ndarray:
    """Return high scores for the most typical 40% of each category, so that a junk majority cannot define it."""
    labelled = inputs.labelled
    distance_z, name_gap = SignalSource(inputs, np.ones(len(labelled.rows))).outlier_signals(labelled.labels)
    outlyingness = LOGITS_PER_SPREAD * distance_z + name_gap
    limits = np.array([np.quantile(outlyingness[rows], 0.4) for rows in labelled.members])
    return np.where(outlyingness <= limits[labelled.labels], 1.0, 0.25)
