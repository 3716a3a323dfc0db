"""Learning from the user's marks: images like a marked one lean its way, and a cluster that was dropped goes whole."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from .blocks import as_float32, blocks, map_blocks
from .labels import MEDIAN_TO_SPREAD
from .mixture import BELONGS
from .posterior import Posterior
from .signals import SignalInputs

MOST_MARKS = 2000
KERNEL_SCALE = 3.0  # logits by which a mark may move its own image, in each of two views of it
SAME_CLUSTER = 0.3  # the cosine between two images' departures from their categories
LEAST_IN_CLUSTER = 3  # marks
CLEAR_CLUSTER = 4.0  # spreads of the good images by which a kind must stand out
CLUSTER_EDGE = 0.55  # of the way from a category's mean image to the kind
_MOST_CLUSTERS = 32
_SURE = 6.0  # logits
_SAMPLE = 50_000


def apply_marks(inputs: SignalInputs, posterior: Posterior, marks: np.ndarray) -> Posterior:
    """Return the posterior updated by `marks`, which is 1 for good, 0 for bad, and NaN for none."""
    marked = np.flatnonzero(~np.isnan(marks))
    if not len(marked):
        return posterior
    marked = marked[:: len(marked) // MOST_MARKS + 1]
    residuals = _Residuals(inputs, posterior.scores)
    odds = logit(posterior.scores.clip(1e-12, 1 - 1e-12))
    leaning = odds + _kernel_correction(inputs, residuals, odds.clip(-_SURE, _SURE), marked, marks[marked])
    # An image of another category is no kind of junk: those like it may be right where they are.
    junk = marked[(marks[marked] == 0) & (posterior.score_in_best_other[marked] < 0.5)]
    cluster_odds = 15 * (CLUSTER_EDGE - _nearness_to_clusters(residuals, junk, marked[marks[marked] == 1], odds > 0))
    scores = expit(np.minimum(leaning, cluster_odds))
    noise = posterior.responsibilities[:, BELONGS + 1 :] + 1e-300
    responsibilities = np.c_[scores, noise * ((1 - scores) / noise.sum(axis=1))[:, None]]
    return replace(posterior, responsibilities=responsibilities, like_rejected=(cluster_odds < 0) & (odds >= 0))


class _Residuals:
    """Each image less its category's mean, so that a dashboard is the same thing in every category."""

    def __init__(self, inputs: SignalInputs, scores: np.ndarray) -> None:
        labelled, weights = inputs.labelled, scores + 1e-6
        self._pooled, self._labels = inputs.pooled, labelled.labels
        totals = np.bincount(labelled.labels, weights).astype(np.float32)
        self._means = labelled.sums(inputs.pooled, weights) / totals[:, None]

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        return as_float32(self._pooled[rows]) - self._means[self._labels[rows]]

    def directions(self, rows: np.ndarray | slice) -> np.ndarray:
        residuals = self[rows]
        return residuals / (np.linalg.norm(residuals, axis=1, keepdims=True) + 1e-9)


def _kernel_correction(
    inputs: SignalInputs, residuals: _Residuals, odds: np.ndarray, marked: np.ndarray, good: np.ndarray
) -> np.ndarray:
    """Return the change in each image's log odds, by kernel logistic regression on what the score got wrong."""
    directions, whitened = residuals.directions(marked), as_float32(inputs.whitened[marked])

    def likeness(rows: np.ndarray | slice) -> np.ndarray:
        views = residuals.directions(rows) @ directions.T, as_float32(inputs.whitened[rows]) @ whitened.T
        return KERNEL_SCALE**2 * (views[0].clip(min=0) ** 2 + views[1].clip(min=0) ** 2)

    among, weights = likeness(marked), np.zeros(len(marked))
    for _ in range(25):  # Newton's method, damped
        change = among @ weights
        expected = expit(odds[marked] + change)
        curvature = expected * (1 - expected) + 0.05
        weights = np.linalg.solve(
            np.eye(len(marked)) + curvature[:, None] * among, curvature * change + good - expected
        )
    return np.concatenate([*map_blocks(lambda rows: likeness(rows) @ weights, len(residuals))])


def _nearness_to_clusters(residuals: _Residuals, junk: np.ndarray, kept: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Return 0 at a category's centroid, and 1 at the nearest cluster of several dropped images."""
    alike = residuals.directions(junk) @ residuals.directions(junk).T > SAME_CLUSTER
    sample = np.union1d(np.arange(0, len(residuals), len(residuals) // _SAMPLE + 1), junk)
    sampled, clusters, explained = residuals[sample], [], np.zeros(len(junk), bool)
    for seed in np.argsort(-alike.sum(axis=1), kind="stable"):
        if explained[seed] or alike[seed].sum() < LEAST_IN_CLUSTER or not usual[sample].any():
            continue
        explained |= alike[seed]
        cluster = _grown_cluster(sampled, np.isin(sample, junk[alike[seed]]), usual[sample])
        if cluster and not (residuals[kept] @ cluster[0] - cluster[1] > CLUSTER_EDGE).any():
            clusters.append(cluster)
    if not clusters:
        return np.full(len(residuals), -np.inf)
    axes, offsets = map(np.array, zip(*clusters[:_MOST_CLUSTERS], strict=True))
    return np.concatenate([(residuals[rows] @ axes.T - offsets).max(axis=1) for rows in blocks(len(residuals))])


def _grown_cluster(residuals: np.ndarray, seeds: np.ndarray, usual: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Return an axis and offset that measure nearness to a cluster, sharpened by self-training."""
    members = seeds
    for round_number in range(3):
        held = residuals[members]
        total = held.sum(axis=0)
        along = residuals @ total
        along[members] = (along[members] - np.vecdot(held, held)) * len(held) / (len(held) - 1)  # each left out
        zero = np.median(along[usual])
        length = np.median(along[members]) - zero
        spread = MEDIAN_TO_SPREAD * np.median(np.abs(along[usual] - zero))
        if length <= CLEAR_CLUSTER * spread * (round_number == 0):
            return None
        members = seeds | (along - zero > 0.7 * length)
    return total / length, float(zero / length)
