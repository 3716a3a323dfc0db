"""Learning from answers: Bayesian probit regression on what the score got wrong, by expectation propagation."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from ..blocks import as_float32, map_blocks
from .features import AnswerFeatures

SLIP = 0.02  # the chance that an answer is wrong
BALANCED = 4  # marks one way for each the other way: with more, the user is picking them out
PASSED_OVER = 3.0  # images taken to be right, for each mark beyond those
_STAND_INS = 64  # on each side of the cut
_MOST_SINGLE, _MOST_IN_GROUPS = 3000, 300  # answers: beyond these, a sample stands for them
_STEPS, _DAMPING = 12, 0.6


class Answers(NamedTuple):
    rows: np.ndarray
    good: np.ndarray
    weights: np.ndarray  # 1 for a single answer


class Belief(NamedTuple):
    """The Gaussian belief in some images' latent values. An image belongs if its value, plus noise, is positive."""

    means: np.ndarray
    variances: np.ndarray
    features: np.ndarray
    explained: np.ndarray  # the covariance of two images is that of their features, less that of these

    @property
    def z(self) -> np.ndarray:
        return self.means / np.sqrt(1 + self.variances)


class Learner:
    """The scores, as the answers correct them. With no answers they are those of `train`."""

    def __init__(self, features: AnswerFeatures, answers: Answers) -> None:
        self.features = features
        is_answered = np.zeros(len(features.prior), bool)
        is_answered[answers.rows] = is_answered[features.examples] = True
        rows, good, weights = _with_passed_over(features.prior, _with_examples(answers, features.examples), is_answered)
        self.has_answers = bool(len(rows))
        design = features.rows[rows].astype(np.float64)
        # Answers say nothing outside the space that their own features span, which is small while they are few.
        basis = np.linalg.qr(design.T)[0] if len(rows) < design.shape[1] else np.eye(design.shape[1])
        mean, precision = _propagate(design @ basis, self._prior_means(rows, design), np.where(good, 1, -1), weights)
        values, vectors = np.linalg.eigh(precision)
        self._mean = (basis @ mean).astype(np.float32)
        self._explaining = (basis @ vectors * np.sqrt((1 - 1 / values).clip(min=0))).astype(np.float32)

    def belief(self, rows: np.ndarray | slice) -> Belief:
        features = as_float32(self.features.rows[rows])
        explained = features @ self._explaining
        variances = (np.vecdot(features, features) - np.vecdot(explained, explained)).clip(min=0)
        return Belief(self._prior_means(rows, features) + features @ self._mean, variances, features, explained)

    def scores(self, rows: np.ndarray | None = None) -> np.ndarray:
        """Return the probability that each of some images belongs, or each of all."""
        return self._all_scores if rows is None else self._all_scores[rows]

    @cached_property
    def _all_scores(self) -> np.ndarray:
        z = np.concatenate(list(map_blocks(lambda rows: self.belief(rows).z, len(self.features.prior))))
        return expit(z / self.features.trust)

    def _prior_means(self, rows: np.ndarray | slice, features: np.ndarray) -> np.ndarray:
        return self.features.trust * self.features.prior[rows] * np.sqrt(1 + np.vecdot(features, features))


def normal_density(z: np.ndarray) -> np.ndarray:
    return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)


def _with_examples(answers: Answers, examples: np.ndarray) -> Answers:
    joined = _joined(answers, Answers(examples, np.ones(len(examples), bool), np.ones(len(examples))))
    # In an order that does not depend on when they were given.
    order = np.argsort(joined.rows.astype(np.int64) * 2654435761 % 2**32)
    is_single = joined.weights[order] >= 1
    single, in_groups = (Answers(*(part[rows] for part in joined)) for rows in (order[is_single], order[~is_single]))
    return _joined(_sampled(single, _MOST_SINGLE), _sampled(in_groups, _MOST_IN_GROUPS))


def _sampled(answers: Answers, most: int) -> Answers:
    """Return a systematic sample by weight, which weighs as much as the whole, or as `most` answers."""
    if len(answers.rows) <= most:
        return answers
    step = answers.weights.sum() / most
    chosen, counts = np.unique(
        np.searchsorted(answers.weights.cumsum(), step * (np.arange(most) + 0.5)), return_counts=True
    )
    return Answers(answers.rows[chosen], answers.good[chosen], (counts * step).clip(max=1))


def _with_passed_over(prior: np.ndarray, answers: Answers, is_answered: np.ndarray) -> Answers:
    """Add what the user implies by one-sided marks: that the images passed over were judged rightly.

    Without these, twenty drops and no keeps would say that everything is junk.
    """

    def imbalance(side: bool, among: np.ndarray | slice) -> float:
        weights, agrees = answers.weights[among], answers.good[among] == side
        return weights @ np.where(agrees, -BALANCED, 1) - np.sqrt(weights.sum()) / 2  # some comes by chance

    # Groups are always picked out, so even answers that balance them do not make them a fair sample.
    parts, is_kept, in_groups = [answers], prior[answers.rows] >= 0, answers.weights < 1
    excesses = {
        side: max(imbalance(side, among) for among in (is_kept == side, in_groups, slice(None)))
        for side in (True, False)
    }
    # Rescues alone would also say that the score is upside down, and cost what is kept.
    excesses[True] = max(excesses.values())
    for side, excess in excesses.items():
        others = np.flatnonzero(((prior >= 0) == side) & ~is_answered)
        if excess > 0 and len(others):
            rows = others[:: len(others) // _STAND_INS + 1]
            parts.append(Answers(rows, np.full(len(rows), side), np.full(len(rows), PASSED_OVER * excess / len(rows))))
    return _joined(*parts)


def _joined(*parts: Answers) -> Answers:
    return Answers(*map(np.concatenate, zip(*parts, strict=True)))


def _propagate(
    design: np.ndarray, offsets: np.ndarray, signs: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and precision of the weights. Each answer is a Gaussian site, counted `weights` times."""
    site_precisions, site_shifts, own = np.zeros(len(design)), np.zeros(len(design)), weights.clip(max=1)
    for _ in range(_STEPS + 1):
        precision = np.eye(design.shape[1]) + design.T * (weights * site_precisions) @ design
        covariance = np.linalg.inv(precision)
        mean = covariance @ (design.T @ (weights * site_shifts))
        variances = np.vecdot(design @ covariance, design) + 1e-12
        cavity_variances = 1 / (1 / variances - own * site_precisions)
        cavity_means = cavity_variances * (design @ mean / variances - own * site_shifts)
        spreads = np.sqrt(1 + cavity_variances)
        z = signs * (cavity_means + offsets) / spreads
        ratios = (1 - 2 * SLIP) * normal_density(z) / (SLIP + (1 - 2 * SLIP) * ndtr(z))
        slopes, curvatures = signs * ratios / spreads, (ratios * (z + ratios) / spreads**2).clip(min=0)
        rest = 1 - cavity_variances * curvatures
        site_precisions += _DAMPING * (curvatures / rest - site_precisions)
        site_shifts += _DAMPING * ((slopes + cavity_means * curvatures) / rest - site_shifts)
    return mean, precision
