"""Learning from the user's marks: pictures like a marked one lean its way, and a kind that was dropped goes whole."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from .blocks import blocks, map_blocks, widened
from .labelled import MEDIAN_TO_SPREAD
from .mixture import BELONGS
from .scores import Belief
from .signals import Evidence

MOST_MARKS = 2000
PULL = 3.0  # logits by which a mark may move its own picture, in each of two views of it
SAME_KIND = 0.3  # the cosine between two pictures' departures from their categories
LEAST_OF_A_KIND = 3  # marks
CLEAR_KIND = 4.0  # spreads of the good pictures by which a kind must stand out
KIND_EDGE = 0.55  # of the way from a category's mean picture to the kind
_MOST_KINDS = 32
_SURE = 6.0  # logits
_SAMPLE = 50_000


def learn_from_marks(evidence: Evidence, belief: Belief, marks: np.ndarray) -> Belief:
    """`marks` is 1 for good, 0 for bad, and NaN for none."""
    marked = np.flatnonzero(~np.isnan(marks))
    if not len(marked):
        return belief
    marked = marked[:: len(marked) // MOST_MARKS + 1]
    departures = _Departures(evidence, belief.scores)
    odds = logit(belief.scores.clip(1e-12, 1 - 1e-12))
    leaning = odds + _pull(evidence, departures, odds.clip(-_SURE, _SURE), marked, marks[marked])
    # A picture of another category is no kind of junk: those like it may be right where they are.
    junk = marked[(marks[marked] == 0) & (belief.fit_there[marked] < 0.5)]
    kind_odds = 15 * (KIND_EDGE - _nearness_to_kinds(departures, junk, marked[marks[marked] == 1], odds > 0))
    scores = expit(np.minimum(leaning, kind_odds))
    noise = belief.kinds[:, BELONGS + 1 :] + 1e-300
    kinds = np.c_[scores, noise * ((1 - scores) / noise.sum(axis=1))[:, None]]
    return replace(belief, kinds=kinds, like_rejected=(kind_odds < 0) & (odds >= 0))


class _Departures:
    """Each picture less its category's mean, so that a dashboard is the same thing in every category."""

    def __init__(self, evidence: Evidence, scores: np.ndarray) -> None:
        labelled, weights = evidence.labelled, scores + 1e-6
        self._pooled, self._labels = evidence.pooled, labelled.labels
        self._means = labelled.sums(evidence.pooled, weights) / np.bincount(labelled.labels, weights)[:, None].astype(
            np.float32
        )

    def __len__(self) -> int:
        return len(self._labels)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        return widened(self._pooled[rows]) - self._means[self._labels[rows]]

    def directions(self, rows: np.ndarray | slice) -> np.ndarray:
        departures = self[rows]
        return departures / (np.linalg.norm(departures, axis=1, keepdims=True) + 1e-9)


def _pull(
    evidence: Evidence, departures: _Departures, odds: np.ndarray, marked: np.ndarray, good: np.ndarray
) -> np.ndarray:
    """The change in each picture's log odds, by kernel logistic regression on what the score got wrong."""
    directions, whitened = departures.directions(marked), widened(evidence.whitened[marked])

    def likeness(rows: np.ndarray | slice) -> np.ndarray:
        views = departures.directions(rows) @ directions.T, widened(evidence.whitened[rows]) @ whitened.T
        return PULL**2 * (views[0].clip(min=0) ** 2 + views[1].clip(min=0) ** 2)

    among, weights = likeness(marked), np.zeros(len(marked))
    for _ in range(25):  # Newton's method, damped
        change = among @ weights
        expected = expit(odds[marked] + change)
        curvature = expected * (1 - expected) + 0.05
        weights = np.linalg.solve(
            np.eye(len(marked)) + curvature[:, None] * among, curvature * change + good - expected
        )
    return np.concatenate([*map_blocks(lambda rows: likeness(rows) @ weights, len(departures))])


def _nearness_to_kinds(departures: _Departures, junk: np.ndarray, kept: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """0 at a category's mean picture, and 1 at the nearest kind that several dropped pictures have in common."""
    alike = departures.directions(junk) @ departures.directions(junk).T > SAME_KIND
    sample = np.union1d(np.arange(0, len(departures), len(departures) // _SAMPLE + 1), junk)
    sampled, kinds, explained = departures[sample], [], np.zeros(len(junk), bool)
    for seed in np.argsort(-alike.sum(axis=1), kind="stable"):
        if explained[seed] or alike[seed].sum() < LEAST_OF_A_KIND or not usual[sample].any():
            continue
        explained |= alike[seed]
        kind = _grown_kind(sampled, np.isin(sample, junk[alike[seed]]), usual[sample])
        if kind and not (departures[kept] @ kind[0] - kind[1] > KIND_EDGE).any():
            kinds.append(kind)
    if not kinds:
        return np.full(len(departures), -np.inf)
    axes, offsets = map(np.array, zip(*kinds[:_MOST_KINDS], strict=True))
    return np.concatenate([(departures[rows] @ axes.T - offsets).max(axis=1) for rows in blocks(len(departures))])


def _grown_kind(departures: np.ndarray, seeds: np.ndarray, usual: np.ndarray) -> tuple[np.ndarray, float] | None:
    """An axis and an offset that measure nearness. Clear members join the marked ones, and sharpen it."""
    members = seeds
    for round_number in range(3):
        held = departures[members]
        total = held.sum(axis=0)
        along = departures @ total
        along[members] = (along[members] - np.vecdot(held, held)) * len(held) / (len(held) - 1)  # each left out
        zero = np.median(along[usual])
        length = np.median(along[members]) - zero
        spread = MEDIAN_TO_SPREAD * np.median(np.abs(along[usual] - zero))
        if length <= CLEAR_KIND * spread * (round_number == 0):
            return None
        members = seeds | (along - zero > 0.7 * length)
    return total / length, float(zero / length)
