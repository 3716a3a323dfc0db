"""Telling a new picture of a category from one that shows none of them."""

from dataclasses import dataclass

import numpy as np

from ..records import Outputs
from .blocks import paired_dots
from .labelled import Closeness, Labelled
from .signals import LEAST_DISTANCE_SPREAD, log_distances

STRANGE = 3.0  # spreads from the usual, beyond which a picture is none of the categories
LEAST_STRANGE = 2.0  # enough, for distance, where 99% of the pictures that belong are nearer
_LEAST_RESPONSE_SPREAD = 0.2


@dataclass(frozen=True)
class Familiarity:
    """By category, what the pictures that belong are like."""

    centres: np.ndarray
    farthest: np.ndarray  # log distance from the centre
    weakest: np.ndarray  # response of the attention detector

    def is_strange(self, outputs: Outputs) -> np.ndarray:
        """Whether each picture is unlike the category that it was given."""
        given = outputs.logits.argmax(axis=1)
        distances = log_distances(paired_dots(outputs.pooled, self.centres, given))
        return (distances > self.farthest[given]) | (outputs.u.max(axis=1) < self.weakest[given])


def fit_familiarity(outputs: Outputs, labelled: Labelled, weights: np.ndarray, *, detects: bool) -> Familiarity:
    closeness = Closeness(labelled, outputs.pooled, weights)
    centres = closeness.totals / np.linalg.norm(closeness.totals, axis=1, keepdims=True)
    distances, responses = log_distances(closeness.to(labelled.labels)), outputs.u.max(axis=1)
    distance_spread = max(labelled.spread(distances, weights), LEAST_DISTANCE_SPREAD)
    response_spread = max(labelled.spread(responses, weights), _LEAST_RESPONSE_SPREAD) if detects else np.inf
    usual = labelled.medians(distances, weights)
    nearly_all = np.quantile(distances - usual[labelled.labels], 0.99, weights=weights**4, method="inverted_cdf")
    return Familiarity(
        centres,
        usual + np.clip(nearly_all, LEAST_STRANGE * distance_spread, STRANGE * distance_spread),
        labelled.medians(responses, weights) - STRANGE * response_spread,
    )
