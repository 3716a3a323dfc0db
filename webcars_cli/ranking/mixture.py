"""From signals to probabilities: an image belongs, or is one of three kinds of noise."""

import numpy as np
from scipy.special import softmax

from .labels import Labels
from .signals import Signals

BELONGS, OTHER_CLASS, RELATED, UNRELATED = range(4)

# The log odds of each kind against belonging: an offset, and a weight for each signal.
# No offset may be positive: with nothing to go on, as between overlapping categories, shares would then run away.
KINDS = {
    OTHER_CLASS: (
        -0.07,
        Signals(other_class_odds=0.28, centroid_gap=2.5, distance_z=0.25, name_gap=0, phrases=0, detector=0),
    ),
    RELATED: (
        -2.75,
        Signals(other_class_odds=0, centroid_gap=1.5, distance_z=0, name_gap=0.38, phrases=1.1, detector=1.4),
    ),
    UNRELATED: (-5.8, Signals(other_class_odds=0, centroid_gap=0, distance_z=0.3, name_gap=0.8, phrases=0, detector=0)),
}
# Dirichlet pseudo-counts pull a crawl's priors towards these, and a category's towards the crawl's.
EXPECTED_PRIORS = np.array([0.75, 0.05, 0.15, 0.05])
CRAWL_PRIOR = 60
CATEGORY_PRIOR = 300
_STEPS = 15


def log_odds(signals: Signals[np.ndarray]) -> np.ndarray:
    """Return each image's log odds of each kind (images, kinds), before any prior on the kinds."""
    measured = np.stack(signals, axis=1)
    noise = [offset + measured @ np.array(weights) for offset, weights in KINDS.values()]
    return np.stack([np.zeros(len(measured)), *noise], axis=1)


def estimate_priors(odds: np.ndarray, labelled: Labels) -> np.ndarray:
    """Return each kind's share of each category, by expectation maximisation. This adapts the cut."""
    expected = EXPECTED_PRIORS.copy()
    if labelled.n_classes == 1:
        expected[OTHER_CLASS] = 0
    likelihoods = softmax(odds, axis=1) + 1e-300
    shares, everyone = np.tile(expected, (labelled.n_classes, 1)), np.ones(len(odds))
    for _ in range(_STEPS):
        joint = likelihoods * shares[labelled.labels]
        counts = labelled.sums(joint / joint.sum(axis=1, keepdims=True), everyone)
        overall = (counts.sum(axis=0) + CRAWL_PRIOR * expected) / (len(odds) + CRAWL_PRIOR)
        shares = (counts + CATEGORY_PRIOR * overall) / (labelled.sizes[:, None] + CATEGORY_PRIOR)
    return shares


def probabilities(odds: np.ndarray, shares: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return softmax(odds + np.log(shares), axis=1)
