"""Telling a new image of a category from one that shows none of them."""

from dataclasses import dataclass

import numpy as np

from ..records import Outputs
from .blocks import paired_dots

DISTANCE_OFFSET = 1.001  # a little over 1, so that the same picture is at a finite log distance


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


def log_distances(cosines: np.ndarray) -> np.ndarray:
    return np.log(DISTANCE_OFFSET - cosines)
