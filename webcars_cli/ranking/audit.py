"""What a random sample of verdicts says about all the pictures, with 95% intervals."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

_TAIL = 0.025
_DRAWS = 200
_BAND_EDGES = (0.05, 0.15, 0.3, 0.5, 0.75)  # shares of the pictures, from the lowest score
_PRIOR_PICTURES = 0.25  # of each kind, in each band: small, because the top bands may well hold no bad picture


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


def share(count: int, sample: int) -> Estimate | None:
    """With the Clopper-Pearson interval, which holds at small counts too."""
    if not sample:
        return None
    low = float(betaincinv(count, sample - count + 1, _TAIL)) if count else 0.0
    high = float(betaincinv(count + 1, sample - count, 1 - _TAIL)) if count < sample else 1.0
    return Estimate(count / sample, low, high, sample)


def mean_average_precision(labels: np.ndarray, scores: np.ndarray, good: np.ndarray) -> Estimate | None:
    """The MAP of all the pictures. `good` is 1 or 0 in the sample, and NaN elsewhere.

    A sample leaves most categories too few pictures to rank. So the others' verdicts are drawn many times,
    from the sample's share of good pictures in their band of scores.
    """
    order = np.lexsort((-scores, labels))
    labels, scores, good = labels[order], scores[order], good[order]
    known = ~np.isnan(good)
    if not 0 < good[known].sum() < known.sum():
        return None
    bands = np.searchsorted(np.quantile(scores, _BAND_EDGES), scores)
    goods, bads = (np.bincount(bands[good == value], minlength=len(_BAND_EDGES) + 1) for value in (1, 0))
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    sizes = np.diff(starts, append=len(labels))
    ranks = np.arange(1, len(labels) + 1) - np.repeat(starts, sizes)
    rng, means = np.random.default_rng(0), []
    for _ in range(_DRAWS):
        chances = rng.beta(goods + _PRIOR_PICTURES, bads + _PRIOR_PICTURES)
        drawn = np.where(known, good == 1, rng.random(len(good), np.float32) < chances[bands])
        found = np.cumsum(drawn)
        found -= np.repeat(found[starts] - drawn[starts], sizes)
        totals = found[starts + sizes - 1]
        if (mixed := (totals > 0) & (totals < sizes)).any():
            means.append(np.mean(np.add.reduceat(drawn * found / ranks, starts)[mixed] / totals[mixed]))
    if not means:
        return None
    value, low, high = np.quantile(means, [0.5, _TAIL, 1 - _TAIL]).tolist()
    return Estimate(value, low, high, int(known.sum()))
