"""From signals to probabilities: an image belongs, or is one of three kinds of noise."""

from typing import Any

import numpy as np

from .fitted import RoundWeights
from .labels import Labels
from .signals import Signals

BELONGS, OTHER_CLASS, RELATED, UNRELATED = range(4)

# The signals that speak for each kind of noise. The fitter weights them.
KINDS = {
    "other class": ("other_class_odds", "rival_name", "centroid_gap", "distance_z"),
    "related": (
        *("stand_out", "relative_stand_out", "junk_match", "margin", "weak_lead", "templates"),
        *("probe", "detector"),
    ),
    "unrelated": ("name_shortfall", "margin"),
}
# Dirichlet pseudo-counts pull a crawl's priors towards these, and a category's towards the crawl's.
EXPECTED_PRIORS = np.array([0.75, 0.05, 0.15, 0.05])
CRAWL_PRIOR = 60
CATEGORY_PRIOR = 300
_STEPS = 6  # stopping early keeps a weak signal from driving a share to nothing
_MOST_LOG_ODDS = 60


def log_odds(signals: Signals, weights: RoundWeights) -> np.ndarray:
    """Return each image's log odds of each kind (images, kinds) against belonging, before any prior on the kinds."""
    odds = np.zeros((len(signals.distance_z), 1 + len(KINDS)))
    for column, kind in enumerate(KINDS, 1):
        for name, weight in weights[kind].items():
            odds[:, column] += weight if name == "offset" else weight * getattr(signals, name)
    return odds


# These two use only operators, so that the fitter can pass tensors through them for their gradients.
def estimate_priors(odds: Any, labelled: Labels, counted: Any, expected: Any = EXPECTED_PRIORS) -> Any:
    """Return each kind's share of each category's `counted` images, by expectation maximisation."""
    shares = expected
    for step in range(_STEPS):
        counts = labelled.totals(probabilities(odds, shares[labelled.labels] if step else shares) * counted[:, None])
        sizes = counts.sum(1)[:, None]
        overall = (counts.sum(0) + CRAWL_PRIOR * expected) / (sizes.sum() + CRAWL_PRIOR)
        shares = (counts + CATEGORY_PRIOR * overall) / (sizes + CATEGORY_PRIOR)
    return shares


def probabilities(odds: Any, shares: Any) -> Any:
    joint = np.e ** odds.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS) * shares
    return joint / joint.sum(1)[:, None]
