"""Setting an `OutlierDetector`'s limits from the images that a model was trained on."""

from collections.abc import Callable

import numpy as np

from ..records import Outputs
from .labels import CentroidSimilarity, Labels
from .outliers import OutlierDetector, log_distances
from .signals import LEAST_DISTANCE_SPREAD

MAX_SPREADS = 3.0  # spreads from the usual, beyond which an image is none of the categories
MIN_SPREADS = 2.0  # enough, for distance, where 99% of the images that belong are nearer
_LEAST_RESPONSE_SPREAD = 0.2
_SAMPLE = 100  # images of each category


def fit_outlier_detector(
    predict: Callable[[np.ndarray], Outputs],
    everything: Labels,
    weights: np.ndarray,
    *,
    detects: bool,
    least_spreads: float = MIN_SPREADS,
) -> OutlierDetector:
    """`predict` gives the model's outputs for some rows, and `detects` says whether its responses mean anything."""
    # Within a category the images stand in the order of their hashes, so the first are a random sample.
    rows = np.concatenate([members[:_SAMPLE] for members in everything.members])
    outputs, labelled, weights = (
        predict(rows),
        Labels(everything.labels[rows], everything.copy_groups[rows]),
        weights[rows],
    )
    similarity = CentroidSimilarity(labelled, outputs.pooled, weights)
    centres = similarity.totals / np.linalg.norm(similarity.totals, axis=1, keepdims=True)
    distances, responses = log_distances(similarity.to(labelled.labels)), outputs.responses.max(axis=1)
    distance_spread = max(labelled.spread(distances, weights), LEAST_DISTANCE_SPREAD)
    response_spread = max(labelled.spread(responses, weights), _LEAST_RESPONSE_SPREAD) if detects else np.inf
    usual = labelled.medians(distances, weights)
    nearly_all = np.quantile(distances - usual[labelled.labels], 0.99, weights=weights**4, method="inverted_cdf")
    return OutlierDetector(
        centres,
        usual + np.clip(nearly_all, least_spreads * distance_spread, MAX_SPREADS * distance_spread),
        labelled.medians(responses, weights) - MAX_SPREADS * response_spread,
    )
