"""What a random sample of verdicts says about all the images, with 95% intervals."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, expit, ndtri, softmax

_TAIL = 0.025
_DRAWS = 200
_KNOTS = np.linspace(-2.5, 2.5, 6)  # of the scores' normal quantiles
_BEND = 1.5  # logits by which the chance of being good may leave a straight line


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    sample: int

    @property
    def interval(self) -> str:
        return f"95% interval {self.low:.1%} to {self.high:.1%}"

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.interval})"


def proportion(count: int, sample: int) -> Estimate | None:
    """Return a proportion with its Clopper-Pearson interval, which holds at small counts too."""
    if not sample:
        return None
    low = float(betaincinv(count, sample - count + 1, _TAIL)) if count else 0.0
    high = float(betaincinv(count + 1, sample - count, 1 - _TAIL)) if count < sample else 1.0
    return Estimate(count / sample, low, high, sample)


def less_corrections(
    before: Estimate | None, size_before: float, corrected: int, size: float, *, at_least: Estimate | None
) -> Estimate | None:
    """Return the share of errors in a set of `size`, after some were corrected by hand: a difference estimator.

    `at_least` is the share that the sample still shows, which the corrections can only have flattered.
    """
    if before is None or at_least is None:
        return at_least
    pairs = zip((before.value, before.low, before.high), (at_least.value, at_least.low, at_least.high), strict=True)
    value, low, high = (min(max((then * size_before - corrected) / size, now), 1) for then, now in pairs)
    return Estimate(value, low, high, before.sample)


def mean_average_precision(labels: np.ndarray, scores: np.ndarray, good: np.ndarray) -> Estimate | None:
    """Return the MAP of all the images. `good` is 1 or 0 in the sample, and NaN elsewhere.

    A sample leaves most categories too few images to rank. So the others' verdicts are drawn many times,
    each time from another curve of chance against score that fits the sample.
    """
    order = np.lexsort((-scores, labels))
    labels, scores, good = labels[order], scores[order], good[order]
    known = ~np.isnan(good)
    if not 0 < good[known].sum() < known.sum():
        return None
    curve, rng = _curve_basis(scores), np.random.default_rng(0)
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    sizes = np.diff(starts, append=len(labels))
    ranks = np.arange(1, len(labels) + 1) - np.repeat(starts, sizes)
    means = []
    for weights in _likely_weights(curve[known], good[known], rng):
        drawn = np.where(known, good == 1, rng.random(len(good), np.float32) < expit(curve @ weights))
        found = np.cumsum(drawn)
        found -= np.repeat(found[starts] - drawn[starts], sizes)
        totals = found[starts + sizes - 1]
        if (mixed := (totals > 0) & (totals < sizes)).any():
            means.append(np.mean(np.add.reduceat(drawn * found / ranks, starts)[mixed] / totals[mixed]))
    if not means:
        return None
    value, low, high = np.quantile(means, [0.5, _TAIL, 1 - _TAIL]).tolist()
    return Estimate(value, low, high, int(known.sum()))


def _curve_basis(scores: np.ndarray) -> np.ndarray:
    """Return a level, a slope and a bump at each knot, scaled so that their weights have a standard normal prior."""
    ordered = np.sort(scores)
    places = np.searchsorted(ordered, scores) + np.searchsorted(ordered, scores, side="right")
    quantiles = ndtri(places / (2 * len(scores)))[:, None]
    bumps = _BEND * (1 - np.abs(quantiles - _KNOTS)).clip(min=0)
    return np.hstack([np.full_like(quantiles, 5), 3 * quantiles, bumps]).astype(np.float32)


def _likely_weights(basis: np.ndarray, good: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return draws from a logistic regression's posterior: a Laplace approximation, resampled by importance."""
    best = np.zeros(basis.shape[1])
    for _ in range(20):
        chances = expit(basis @ best)
        precision = (basis.T * chances * (1 - chances)) @ basis + np.eye(len(best))
        best += np.linalg.solve(precision, basis.T @ (good - chances) - best)
    offsets = rng.standard_normal((10 * _DRAWS, len(best)))
    drawn = best + 1.2 * offsets @ np.linalg.inv(np.linalg.cholesky(precision))
    fits = -np.logaddexp(0, (1 - 2 * good) * (drawn @ basis.T)).sum(axis=1) - np.vecdot(drawn, drawn) / 2
    return rng.choice(drawn, _DRAWS, p=softmax(fits + np.vecdot(offsets, offsets) / 2)).astype(np.float32)
