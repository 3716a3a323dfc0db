"""The six measurements that a score is made from. Each is higher for a picture that belongs less."""

from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from scipy.special import softmax

from .blocks import blocks, paired_dots, picked, widened
from .labelled import Closeness, Labelled
from .rivals import ClassScores, Rivals, weigh_rivals
from .wording import NO_MATCH, Reading

Value = TypeVar("Value")

ENOUGH_CLOSENESS = 0.65  # of the category's usual closeness
CLEAR_CLOSENESS = 2.0  # spreads: a usual closeness under this is partly noise, and says less
LOGITS_PER_SPREAD = 2.0  # without a text side, distance stands in for the name at this rate
FULL_SAY = 5  # pictures: a smaller category's own examples count for less
_LEAST_WEIGHT = 1e-3
LEAST_DISTANCE_SPREAD = 0.2  # or near-identical pictures would make every small difference look huge


class Signals(NamedTuple, Generic[Value]):
    rival: Value  # log odds of another category, taken at random, against this one
    indistinct: Value  # how far it falls short in what sets the category apart from the others
    distant: Value  # spreads by which it is further than usual from the category's mean picture
    unnamed: Value  # logits by which it matches the category's name less than is usual
    phrases: Value  # logits by which the unwanted phrases beat the name
    detector: Value  # how much less than usual the held-out attention detector responds


@dataclass(frozen=True)
class Judged:
    """A classifier's outputs for each picture. They are held out, unless it was fine-tuned without folds."""

    logits: np.ndarray
    responses: np.ndarray | None  # None when the regulariser was off

    def probabilities(self, asked: np.ndarray) -> np.ndarray:
        """The paper's score, for each picture under the category in `asked`."""
        return np.concatenate([picked(softmax(widened(self.logits[b]), axis=1), asked[b]) for b in blocks(len(asked))])


@dataclass(frozen=True)
class Evidence:
    labelled: Labelled
    pooled: np.ndarray
    whitened: np.ndarray
    reading: Reading | None
    judged: Judged | None = None


class Comparison:
    """Every picture against every category, where "usual" is weighted by the `belief` that pictures belong."""

    def __init__(self, evidence: Evidence, belief: np.ndarray) -> None:
        self._evidence = evidence
        self._labelled = labelled = evidence.labelled
        self._weights = belief + _LEAST_WEIGHT
        self._raw_closeness = Closeness(labelled, evidence.pooled, self._weights)
        self.distances = log_distances(self._raw_closeness.to(labelled.labels))

    @cached_property
    def closeness(self) -> Closeness:
        return Closeness(self._labelled, self._evidence.whitened, self._weights)

    @cached_property
    def rivals(self) -> Rivals:
        pooled, reading, judged = self._evidence.pooled, self._evidence.reading, self._evidence.judged
        sources: dict[str, ClassScores] = {"means": self.closeness.to_all}
        if reading:
            sources["names"] = lambda rows: widened(pooled[rows]) @ reading.name_vectors.T
        if judged:
            sources["head"] = lambda rows: widened(judged.logits[rows])
        return weigh_rivals(self._labelled, sources, self._weights)

    def usual(self, values: np.ndarray) -> np.ndarray:
        """The typical value in each category."""
        return self._labelled.medians(values, self._weights)

    def signals(self, *, elsewhere: bool = False) -> Signals[np.ndarray]:
        """The signals of each picture under its own category, or else under the likeliest other."""
        labelled, reading, judged = self._labelled, self._evidence.reading, self._evidence.judged
        asked = self.rivals.best_other if elsewhere else labelled.labels
        rival = indistinct = detector = np.zeros(len(asked))
        if labelled.categories > 1:
            rival = self._say(asked) * (self.rivals.against_best_other if elsewhere else self.rivals.against_own)
            own = self.closeness.to(labelled.labels)
            usual = self.usual(own).clip(min=1e-6)[asked]
            clarity = (usual / (CLEAR_CLOSENESS * self._spread(own) + 1e-6)).clip(max=1) ** 2
            closeness = self.closeness.to(asked) if elsewhere else own
            indistinct = self._say(asked) * clarity * (ENOUGH_CLOSENESS - closeness / usual)
        if judged and judged.responses is not None:
            detector = self.usual(judged.responses)[asked] - judged.responses
        phrases = reading.margin if reading else np.full(len(asked), NO_MATCH)
        return Signals(rival, indistinct, *self.oddness(asked), phrases, detector)

    def oddness(self, asked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The signals `distant` and `unnamed`."""
        reading, is_own = self._evidence.reading, asked is self._labelled.labels
        distances = self.distances if is_own else log_distances(self._raw_closeness.to(asked))
        spread = max(self._spread(self.distances), LEAST_DISTANCE_SPREAD)
        distant = self._say(asked) * (distances - self.usual(self.distances)[asked]) / spread
        if not reading:
            return distant, LOGITS_PER_SPREAD * distant
        names = reading.own_name if is_own else paired_dots(self._evidence.pooled, reading.name_vectors, asked)
        return distant, self.usual(reading.own_name)[asked] - names

    def _say(self, asked: np.ndarray) -> np.ndarray:
        return ((self._labelled.sizes - 1) / (FULL_SAY - 1)).clip(max=1)[asked]

    def _spread(self, values: np.ndarray) -> float:
        return self._labelled.spread(values, self._weights)


def log_distances(cosines: np.ndarray) -> np.ndarray:
    return np.log(1.001 - cosines)


def first_belief(evidence: Evidence) -> np.ndarray:
    """Start from the most typical 40% of each category, so that even a junk majority does not define it."""
    labelled = evidence.labelled
    distant, unnamed = Comparison(evidence, np.ones(len(labelled.rows))).oddness(labelled.labels)
    oddness = LOGITS_PER_SPREAD * distant + unnamed
    limits = np.array([np.quantile(oddness[rows], 0.4) for rows in labelled.members])
    return np.where(oddness <= limits[labelled.labels], 1.0, 0.25)
