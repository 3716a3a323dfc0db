"""Scoring a crawl: what is typical depends on what belongs and the reverse, so the two are refined in turn."""

from dataclasses import dataclass

import numpy as np

from ..reasons import Reason
from .mixture import BELONGS, OTHER, RELATED, estimate_shares, log_odds, probabilities
from .rivals import sample_rows
from .signals import Comparison, Evidence

CLEAR_MARGIN = 1.5  # logits by which a phrase must beat the name to make a picture a negative
ALIKE = 0.7  # how near to another category's mean, against its own, makes a category hard to tell from it
SCATTERED = 2.2  # times the middle category's spread


@dataclass(frozen=True)
class Belief:
    kinds: np.ndarray  # (pictures, kinds): the probability of each
    best_other: np.ndarray  # the likeliest other category
    fit_there: np.ndarray  # the score it would have under that one
    comparison: Comparison
    like_rejected: np.ndarray | bool = False  # dropped only for being of a kind that the user dropped

    @property
    def scores(self) -> np.ndarray:
        return self.kinds[:, BELONGS]

    @property
    def suggested_scores(self) -> np.ndarray:
        return (1 - self.scores) * self.fit_there


def refine(evidence: Evidence, scores: np.ndarray, may_teach: np.ndarray, rounds: int) -> Belief:
    """Only pictures that `may_teach` shape what is typical of a category."""
    labelled = evidence.labelled
    for _ in range(rounds):
        comparison = Comparison(evidence, scores * may_teach)
        odds = log_odds(comparison.signals())
        shares = estimate_shares(odds, labelled)
        kinds = probabilities(odds, shares[labelled.labels])
        scores = kinds[:, BELONGS]
    other = comparison.rivals.best_other
    fit_there = probabilities(log_odds(comparison.signals(elsewhere=True)), shares[other])[:, BELONGS]
    return Belief(kinds, other, fit_there * (other != labelled.labels), comparison)


def mine_negatives(evidence: Evidence, belief: Belief) -> np.ndarray:
    """Pictures of no category: those that clearly match an unwanted phrase, and those that fit nowhere."""
    negative = (belief.scores < 0.05) & (belief.fit_there < 0.05)
    if evidence.reading:
        negative |= (evidence.reading.margin > CLEAR_MARGIN) & (belief.scores < 0.98) & (belief.suggested_scores < 0.5)
    return negative


def doubts(evidence: Evidence, belief: Belief) -> np.ndarray:
    """In a word, the likeliest way in which each picture does not belong."""
    kind = belief.kinds[:, 1:].argmax(axis=1) + 1
    return np.select(
        [belief.like_rejected, (belief.fit_there > 0.5) & (kind != RELATED), kind == RELATED, kind == OTHER],
        [
            Reason.LIKE_REJECTED,
            Reason.OTHER_CATEGORY,
            evidence.reading.reasons if evidence.reading else Reason.ATYPICAL,
            Reason.ATYPICAL,
        ],
        Reason.UNRELATED,
    )


def warnings(evidence: Evidence, belief: Belief, names: list[str]) -> list[list[str]]:
    """For each category, what a user should look at before trusting its verdicts."""
    labelled, comparison = evidence.labelled, belief.comparison
    sample = sample_rows(labelled)
    nearness = labelled.membership(belief.scores)[sample].T @ comparison.closeness.to_all(sample)
    own = nearness.diagonal().copy()
    np.fill_diagonal(nearness, -np.inf)
    spreads = comparison.usual(comparison.distances)
    found: list[list[str]] = [[] for _ in names]
    for label, notes in enumerate(found):
        if evidence.reading and (kinds := evidence.reading.wanted_kinds[label]):
            notes.append(f"mostly {', '.join(kinds)}, so those count as wanted")
        if labelled.sizes[label] == 1:
            continue
        if spreads[label] - np.median(spreads) > np.log(SCATTERED):
            notes.append("its pictures have little in common")
        elif nearness[label].max() > ALIKE * own[label] > 0:
            notes.append(f"hard to tell from {names[nearness[label].argmax()]}")
    return found
