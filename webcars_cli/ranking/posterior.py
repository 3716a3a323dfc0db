"""Scoring a crawl: what is typical depends on what belongs and the reverse, so the two are refined in turn."""

from dataclasses import dataclass

import numpy as np

from ..reasons import Reason
from .class_odds import sample_rows
from .mixture import BELONGS, OTHER_CLASS, RELATED, estimate_priors, log_odds, probabilities
from .signals import SignalInputs, SignalSource

ALIKE = 0.7  # how near to another category's mean, against its own, makes a category hard to tell from it
SCATTERED = 2.2  # times the middle category's spread


@dataclass(frozen=True)
class Posterior:
    responsibilities: np.ndarray  # (images, kinds): the probability of each
    best_other: np.ndarray  # the likeliest other category
    score_in_best_other: np.ndarray  # the score it would have under that one
    source: SignalSource
    like_rejected: np.ndarray | bool = False  # dropped only for being of a kind that the user dropped

    @property
    def scores(self) -> np.ndarray:
        return self.responsibilities[:, BELONGS]

    @property
    def suggested_scores(self) -> np.ndarray:
        return (1 - self.scores) * self.score_in_best_other


def fit_mixture(inputs: SignalInputs, scores: np.ndarray, trainable: np.ndarray, rounds: int) -> Posterior:
    """Return the posterior after some rounds of EM. Only `trainable` images shape a category's centroid."""
    labelled = inputs.labelled
    for _ in range(rounds):
        source = SignalSource(inputs, scores * trainable)
        odds = log_odds(source.signals())
        shares = estimate_priors(odds, labelled)
        responsibilities = probabilities(odds, shares[labelled.labels])
        scores = responsibilities[:, BELONGS]
    other = source.class_odds.best_other
    score_in_best_other = probabilities(log_odds(source.signals(elsewhere=True)), shares[other])[:, BELONGS]
    return Posterior(responsibilities, other, score_in_best_other * (other != labelled.labels), source)


def drop_reasons(inputs: SignalInputs, posterior: Posterior) -> np.ndarray:
    """Return the likeliest `Reason` for which each image does not belong."""
    kind = posterior.responsibilities[:, 1:].argmax(axis=1) + 1
    return np.select(
        [
            posterior.like_rejected,
            (posterior.score_in_best_other > 0.5) & (kind != RELATED),
            kind == RELATED,
            kind == OTHER_CLASS,
        ],
        [
            Reason.LIKE_REJECTED,
            Reason.OTHER_CATEGORY,
            inputs.zero_shot.reasons if inputs.zero_shot else Reason.ATYPICAL,
            Reason.ATYPICAL,
        ],
        Reason.UNRELATED,
    )


def warnings(inputs: SignalInputs, posterior: Posterior, names: list[str]) -> list[list[str]]:
    """Return, for each category, what a user should look at before trusting its verdicts."""
    labelled, source = inputs.labelled, posterior.source
    sample = sample_rows(labelled)
    nearness = labelled.membership(posterior.scores)[sample].T @ source.similarity.to_all(sample)
    own = nearness.diagonal().copy()
    np.fill_diagonal(nearness, -np.inf)
    spreads = source.class_medians(source.distances)
    found: list[list[str]] = [[] for _ in names]
    for label, notes in enumerate(found):
        if inputs.zero_shot and (wanted := inputs.zero_shot.wanted_reasons[label]):
            notes.append(f"mostly {', '.join(wanted)}, so those count as wanted")
        if labelled.sizes[label] == 1:
            continue
        if spreads[label] - np.median(spreads) > np.log(SCATTERED):
            notes.append("its pictures have little in common")
        elif nearness[label].max() > ALIKE * own[label] > 0:
            notes.append(f"hard to tell from {names[nearness[label].argmax()]}")
    return found
