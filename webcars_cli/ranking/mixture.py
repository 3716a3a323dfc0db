"""From signals to probabilities: an image belongs, or is one of three kinds of noise."""

import numpy as np
from scipy.special import softmax

from .labelled import Labels
from .signals import Signals

BELONGS, OTHER, RELATED, UNRELATED = range(4)

# The log odds of each kind against belonging: an offset, and a weight for each signal.
# No offset may be positive: with nothing to go on, as between overlapping categories, shares would then run away.
KINDS = {
    OTHER: (-0.07, Signals(rival=0.28, indistinct=2.5, distant=0.25, unnamed=0, phrases=0, detector=0)),
    RELATED: (-2.75, Signals(rival=0, indistinct=1.5, distant=0, unnamed=0.38, phrases=1.1, detector=1.4)),
    UNRELATED: (-5.8, Signals(rival=0, indistinct=0, distant=0.3, unnamed=0.8, phrases=0, detector=0)),
}
# A crawl's shares of each kind lean on these as on so many images, and a category's on the crawl's.
EXPECTED_SHARES = np.array([0.75, 0.05, 0.15, 0.05])
CRAWL_PRIOR = 60
CATEGORY_PRIOR = 300
_STEPS = 15


def log_odds(signals: Signals[np.ndarray]) -> np.ndarray:
    """Return each image's log odds of each kind (images, kinds), before any prior on the kinds."""
    measured = np.stack(signals, axis=1)
    noise = [offset + measured @ np.array(weights) for offset, weights in KINDS.values()]
    return np.stack([np.zeros(len(measured)), *noise], axis=1)


def estimate_shares(odds: np.ndarray, labelled: Labels) -> np.ndarray:
    """Return each kind's share of each category, by expectation maximisation. This adapts the cut."""
    expected = EXPECTED_SHARES.copy()
    if labelled.categories == 1:
        expected[OTHER] = 0
    likelihoods = softmax(odds, axis=1) + 1e-300
    shares, everyone = np.tile(expected, (labelled.categories, 1)), np.ones(len(odds))
    for _ in range(_STEPS):
        joint = likelihoods * shares[labelled.labels]
        counts = labelled.sums(joint / joint.sum(axis=1, keepdims=True), everyone)
        overall = (counts.sum(axis=0) + CRAWL_PRIOR * expected) / (len(odds) + CRAWL_PRIOR)
        shares = (counts + CATEGORY_PRIOR * overall) / (labelled.sizes[:, None] + CATEGORY_PRIOR)
    return shares


def probabilities(odds: np.ndarray, shares: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return softmax(odds + np.log(shares), axis=1)
