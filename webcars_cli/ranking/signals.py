"""The six measurements that a score is made from. Each is higher for a picture that belongs less."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .labelled import Labelled
from .wording import NO_MATCH, Reading

_FULL_SAY = 5  # pictures: a smaller category's own examples count for less
_LEAST_WEIGHT = 1e-3


class Signals(NamedTuple):
    """One value a picture; or, in `mixture`, the weight of each signal."""

    rival: np.ndarray | float = 0.0  # log odds of the likeliest other category against this one
    indistinct: np.ndarray | float = 0.0  # how much it lacks of what sets the category apart, 1 being all
    distant: np.ndarray | float = 0.0  # log of its distance to the category's mean, over the usual distance
    unnamed: np.ndarray | float = 0.0  # logits by which it matches the name less than is usual
    phrases: np.ndarray | float = 0.0  # logits by which an unwanted phrase beats the name
    detector: np.ndarray | float = 0.0  # how much less than usual the held-out detector responds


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
        self.class_logits = self._fuse_class_scores()

    def usual(self, values: np.ndarray) -> np.ndarray:
        """The typical value in each category, from a matrix of pictures by categories."""
        return self._labelled.medians(values[self._labelled.rows, self._labelled.labels], self._weights)

    def best_other(self, asked: np.ndarray) -> np.ndarray:
        others = self.class_logits.copy()
        others[self._labelled.rows, asked] = -np.inf
        return others.argmax(axis=1)

    def signals(self, asked: np.ndarray) -> Signals:
        """The signals of each picture under the category in `asked`."""
        labelled, reading, held_out = self._labelled, self._evidence.reading, self._evidence.held_out
        rows, nothing = labelled.rows, np.zeros(len(asked))
        say = ((labelled.sizes - 1) / (_FULL_SAY - 1)).clip(max=1)[asked]

        def below_usual(values: np.ndarray) -> np.ndarray:
            return self.usual(values)[asked] - values[rows, asked]

        detector = nothing
        if held_out and held_out.responses is not None:
            detector = labelled.medians(held_out.responses, self._weights)[asked] - held_out.responses
        return Signals(
            rival=say * (self.class_logits[rows, self.best_other(asked)] - self.class_logits[rows, asked]),
            indistinct=say * below_usual(self.closeness) / self._distinctness()[asked],
            distant=say * -below_usual(self.distances),
            unnamed=below_usual(reading.names) if reading else nothing,
            phrases=reading.margin if reading else nothing + NO_MATCH,
            detector=detector,
        )

    def reliability(self, scores: np.ndarray) -> float:
        """The factor that turns class scores into log odds, were they Gaussian. Zero if they say nothing."""
        labelled = self._labelled
        if labelled.categories == 1:
            return 0.0
        own, others = scores[labelled.rows, labelled.labels].astype(np.float64), labelled.categories - 1
        others_mean = (scores.sum(axis=1) - own) / others
        others_variance = (np.einsum("nc,nc->n", scores, scores) - own**2) / others - others_mean**2
        lead = np.average(own - others_mean, weights=self._weights)
        variance = np.average((own - others_mean - lead) ** 2 + others_variance.clip(min=0), weights=self._weights)
        return float(max(2 * lead / (variance + 1e-9), 0))

    def _fuse_class_scores(self) -> np.ndarray:
        evidence = self._evidence
        fused = self.reliability(self.closeness) * self.closeness
        for scores in (evidence.reading and evidence.reading.names, evidence.held_out and evidence.held_out.logits):
            if scores is not None:
                fused += self.reliability(scores) * scores
        # Measured again, because the three see much the same thing and their odds do not add up.
        fused *= self.reliability(fused)
        return fused

    def _distinctness(self) -> np.ndarray:
        """Each category's usual closeness; more where that is lost in the spread, so that it says less."""
        labelled = self._labelled
        if labelled.categories == 1:
            return np.array([np.inf])
        usual = self.usual(self.closeness)
        deviations = self.closeness[labelled.rows, labelled.labels] - usual[labelled.labels]
        return usual.clip(min=np.sqrt(np.average(deviations**2, weights=self._weights)) + 1e-6)


def first_belief(evidence: Evidence) -> np.ndarray:
    """Start from each category's more typical part, so that even a junk majority does not define it."""
    labelled = evidence.labelled
    signals = Comparison(evidence, np.ones(len(labelled.rows))).signals(labelled.labels)
    oddness = np.asarray(4 * signals.distant + signals.unnamed)
    limits = np.array([np.quantile(oddness[rows], 0.4) for rows in labelled.members])
    return np.where(oddness <= limits[labelled.labels], 1.0, 0.05)
