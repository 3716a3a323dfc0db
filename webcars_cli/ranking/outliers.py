"""Telling a new image of a category from one that shows none of them."""

from dataclasses import dataclass

import numpy as np

from ..records import Outputs
from .blocks import paired_dots
from .labels import CentroidSimilarity, Labels
from .signals import LEAST_DISTANCE_SPREAD, log_distances

MAX_SPREADS = 3.0  # spreads from the usual, beyond which an image is none of the categories
MIN_SPREADS = 2.0  # enough, for distance, where 99% of the images that belong are nearer
_LEAST_RESPONSE_SPREAD = 0.2


@dataclass(frozen=True)
class OutlierDetector:
    """Out-of-distribution limits by category: on distance from the centroid, and on the detector's response."""

    centres: np.ndarray
    farthest: np.ndarray  # log distance from the centre
    weakest: np.ndarray  # response of the attention detector

    def is_outlier(self, outputs: Outputs) -> np.ndarray:
        """Return whether each image is unlike the category that it was given."""
        given = outputs.logits.argmax(axis=1)
        distances = log_distances(paired_dots(outputs.pooled, self.centres, given))
        return (distances > self.farthest[given]) | (outputs.responses.max(axis=1) < self.weakest[given])


def fit_outlier_detector(outputs: Outputs, labelled: Labels, weights: np.ndarray, *, detects: bool) -> OutlierDetector:
    similarity = CentroidSimilarity(labelled, outputs.pooled, weights)
    centres = similarity.totals / np.linalg.norm(similarity.totals, axis=1, keepdims=True)
    distances, responses = log_distances(similarity.to(labelled.labels)), outputs.responses.max(axis=1)
    distance_spread = max(labelled.spread(distances, weights), LEAST_DISTANCE_SPREAD)
    response_spread = max(labelled.spread(responses, weights), _LEAST_RESPONSE_SPREAD) if detects else np.inf
    usual = labelled.medians(distances, weights)
    nearly_all = np.quantile(distances - usual[labelled.labels], 0.99, weights=weights**4, method="inverted_cdf")
    return OutlierDetector(
        centres,
        usual + np.clip(nearly_all, MIN_SPREADS * distance_spread, MAX_SPREADS * distance_spread),
        labelled.medians(responses, weights) - MAX_SPREADS * response_spread,
    )
