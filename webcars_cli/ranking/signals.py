"""The six measurements that a score is made from. Each is higher for a picture that belongs less."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from .labelled import Labelled
from .wording import NO_MATCH, Reading

Value = TypeVar("Value")

ENOUGH_CLOSENESS = 0.65  # of the category's usual closeness
CLEAR_CLOSENESS = 2.0  # spreads: a usual closeness under this is partly noise, and says less
LOGITS_PER_SPREAD = 2.0  # without a text side, distance stands in for the name at this rate
FULL_SAY = 5  # pictures: a smaller category's own examples count for less
_LEAST_WEIGHT = 1e-3
_LEAST_DISTANCE_SPREAD = 0.2  # or near-identical pictures would make every small difference look huge
_MEDIAN_TO_SPREAD = 1.48  # a Gaussian's standard deviation over its median absolute deviation


class Signals(NamedTuple, Generic[Value]):
    rival: Value  # log odds of another category, taken at random, against this one
    indistinct: Value  # how far it falls short in what sets the category apart from the others
    distant: Value  # spreads by which it is further than usual from the category's mean picture
    unnamed: Value  # logits by which it matches the category's name less than is usual
    phrases: Value  # logits by which the unwanted phrases beat the name
    detector: Value  # how much less than usual the held-out attention detector responds


@dataclass(frozen=True)
class HeldOut:
    """The outputs of heads that did not train on the picture."""

    logits: np.ndarray
    responses: np.ndarray | None  # None when the regulariser was off


@dataclass(frozen=True)
class Evidence:
    labelled: Labelled
    pooled: np.ndarray
    whitened: np.ndarray
    reading: Reading | None
    held_out: HeldOut | None = None


class Comparison:
    """Every picture against every category, where "usual" is weighted by the `belief` that pictures belong."""

    def __init__(self, evidence: Evidence, belief: np.ndarray) -> None:
        self._evidence = evidence
        self._labelled = labelled = evidence.labelled
        self._weights = weights = belief + _LEAST_WEIGHT
        self.closeness = labelled.closeness(evidence.whitened, weights)
        self.distances = np.log(1.001 - labelled.closeness(evidence.pooled, weights))
        self._class_logits = self._fuse_class_scores()

    def usual(self, values: np.ndarray) -> np.ndarray:
        """The typical value in each category, from a matrix of pictures by categories."""
        return self._labelled.medians(self._labelled.own(values), self._weights)

    def best_other(self) -> np.ndarray:
        return self._against_others(self._labelled.labels).argmax(axis=1)

    def signals(self, asked: np.ndarray) -> Signals[np.ndarray]:
        """The signals of each picture under the category in `asked`."""
        labelled, reading, held_out = self._labelled, self._evidence.reading, self._evidence.held_out
        say = ((labelled.sizes - 1) / (FULL_SAY - 1)).clip(max=1)[asked]
        rival = indistinct = detector = np.zeros(len(asked))

        def below_usual(values: np.ndarray) -> np.ndarray:
            return self.usual(values)[asked] - values[labelled.rows, asked]

        if labelled.categories > 1:
            rival = say * (np.logaddexp.reduce(self._against_others(asked), axis=1) - np.log(labelled.categories - 1))
            usual = self.usual(self.closeness).clip(min=1e-6)[asked]
            clarity = (usual / (CLEAR_CLOSENESS * self._spread(self.closeness) + 1e-6)).clip(max=1) ** 2
            indistinct = say * clarity * (ENOUGH_CLOSENESS - self.closeness[labelled.rows, asked] / usual)
        distant = say * -below_usual(self.distances) / max(self._spread(self.distances), _LEAST_DISTANCE_SPREAD)
        if held_out and held_out.responses is not None:
            detector = labelled.medians(held_out.responses, self._weights)[asked] - held_out.responses
        return Signals(
            rival,
            indistinct,
            distant,
            unnamed=below_usual(reading.names) if reading else LOGITS_PER_SPREAD * distant,
            phrases=reading.margin if reading else np.full(len(asked), NO_MATCH),
            detector=detector,
        )

    def _against_others(self, asked: np.ndarray) -> np.ndarray:
        rows = self._labelled.rows
        odds = self._class_logits - self._class_logits[rows, asked, None]
        odds[rows, asked] = -np.inf
        return odds

    def _fuse_class_scores(self) -> np.ndarray:
        """The held-out head, the mean pictures and the names, each counted as far as it has proved right."""
        reading, held_out = self._evidence.reading, self._evidence.held_out
        fused = self.reliability(self.closeness) * self.closeness
        if reading:
            fused += self.reliability(reading.names) * reading.names
        if held_out:
            fused += self.reliability(held_out.logits) * held_out.logits
        # Measured again, because the three see much the same thing and their odds do not add up.
        fused *= self.reliability(fused)
        return fused

    def reliability(self, scores: np.ndarray) -> float:
        """The factor that turns class scores into log odds, were they Gaussian. Zero if they say nothing."""
        others = self._labelled.categories - 1
        if not others:
            return 0.0
        own = self._labelled.own(scores).astype(np.float64)
        others_mean = (scores.sum(axis=1) - own) / others
        others_variance = (np.einsum("nc,nc->n", scores, scores) - own**2) / others - others_mean**2
        lead = np.average(own - others_mean, weights=self._weights)
        variance = np.average((own - others_mean - lead) ** 2 + others_variance.clip(min=0), weights=self._weights)
        return float(max(2 * lead / (variance + 1e-9), 0))

    def _spread(self, values: np.ndarray) -> float:
        """How far pictures that belong stand from their category's usual value."""
        deviations = np.abs(self._labelled.own(values) - self.usual(values)[self._labelled.labels])
        return _MEDIAN_TO_SPREAD * float(np.quantile(deviations, 0.5, weights=self._weights, method="inverted_cdf"))


def first_belief(evidence: Evidence) -> np.ndarray:
    """Start from the most typical 40% of each category, so that even a junk majority does not define it."""
    labelled = evidence.labelled
    signals = Comparison(evidence, np.ones(len(labelled.rows))).signals(labelled.labels)
    oddness = LOGITS_PER_SPREAD * signals.distant + signals.unnamed
    limits = np.array([np.quantile(oddness[rows], 0.4) for rows in labelled.members])
    return np.where(oddness <= limits[labelled.labels], 1.0, 0.25)
