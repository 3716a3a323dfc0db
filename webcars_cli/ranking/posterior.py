"""Scoring a crawl: what is typical depends on what belongs and the reverse, so the two are refined in rounds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..reasons import Reason
from .fitted import RoundWeights
from .mixture import BELONGS, OTHER_CLASS, RELATED, UNRELATED, estimate_priors, log_odds, probabilities
from .signals import SignalInputs, SignalSource, initial_scores
from .vocabulary import VOCABULARY

# A phrase names a picture's reason only if it passes all three, in logits.
LEAST_LOGIT = 5.0
LEAST_DEPARTURE = 1.5  # above its mean in the category
NEAR_BEST = 3.0  # below the picture's best phrase
FAR_FROM_NAME = 10.0  # logits less than usual: the picture has nothing to do with its category


@dataclass(frozen=True)
class Posterior:
    """One round's probabilities."""

    inputs: SignalInputs
    source: SignalSource
    weights: RoundWeights

    @cached_property
    def responsibilities(self) -> np.ndarray:
        """Return the probability of each kind (images, kinds)."""
        return probabilities(self._log_odds, self._shares[self.inputs.labelled.labels])

    @property
    def scores(self) -> np.ndarray:
        return self.responsibilities[:, BELONGS]

    @property
    def best_other(self) -> np.ndarray:
        """Return the likeliest other category."""
        return self.source.class_odds.best_other

    @cached_property
    def score_in_best_other(self) -> np.ndarray:
        """Return the score that each image would have under that category."""
        there = probabilities(log_odds(self.source.signals_elsewhere(), self.weights), self._shares[self.best_other])
        return there[:, BELONGS] * (self.best_other != self.inputs.labelled.labels) * self.inputs.eligible

    @property
    def suggested_scores(self) -> np.ndarray:
        return (1 - self.scores) * self.score_in_best_other

    @cached_property
    def _log_odds(self) -> np.ndarray:
        return log_odds(self.source.signals, self.weights)

    @cached_property
    def _shares(self) -> np.ndarray:
        return estimate_priors(self._log_odds, self.inputs.labelled, self.inputs.counted)


def next_source(inputs: SignalInputs, last: Posterior | None, trainable: np.ndarray) -> SignalSource:
    """Return the signals of the round after `last`. Only `trainable` images shape a category's centroid."""
    if last is None:
        return SignalSource(inputs, initial_scores(inputs) * trainable)
    junk = last.responsibilities[:, RELATED] + last.responsibilities[:, UNRELATED]
    return SignalSource(inputs, last.scores * trainable * inputs.eligible, junk)


def fit_mixture(
    inputs: SignalInputs, last: Posterior | None, trainable: np.ndarray, rounds: list[RoundWeights]
) -> Posterior:
    """Return the posterior after these further rounds."""
    for weights in rounds:
        last = Posterior(inputs, next_source(inputs, last, trainable), weights)
    assert last is not None
    return last


def describing_phrases(posterior: Posterior) -> np.ndarray:
    """Return the place in the vocabulary of the phrase that describes each image, or -1 if none clearly does."""
    inputs = posterior.inputs
    if inputs.junk is None:
        return np.full(len(inputs.pooled), -1)
    logits = inputs.junk.logits
    departures = posterior.source.departures(logits, inputs.labelled.labels)
    least = np.maximum(logits.max(axis=1, keepdims=True) - NEAR_BEST, LEAST_LOGIT)
    fits = np.where((logits > least) & (departures > LEAST_DEPARTURE), logits + departures, -np.inf)
    return np.where(np.isfinite(fits.max(axis=1)), fits.argmax(axis=1), -1)


def drop_reasons(posterior: Posterior, described: np.ndarray) -> np.ndarray:
    """Return the likeliest `Reason` for which each image does not belong."""
    kind = posterior.responsibilities[:, 1:].argmax(axis=1) + 1
    return np.select(
        [
            posterior.score_in_best_other > 0.5,
            (described >= 0) & (kind != OTHER_CLASS),
            (kind == UNRELATED) | (posterior.source.signals.name_gap > FAR_FROM_NAME),
        ],
        [Reason.OTHER_CATEGORY, np.array(list(VOCABULARY.values()))[described], Reason.UNRELATED],
        Reason.ATYPICAL,
    )
