"""Evening out features, so that what tells categories apart is not drowned by what they share."""

from dataclasses import dataclass

import numpy as np

from ..records import Features

SHRINKAGE = 2.0  # average variances added to every direction, so that faint ones are not blown up
_SAMPLE = 50_000


@dataclass(frozen=True)
class Whitening:
    mean: np.ndarray
    matrix: np.ndarray
    grid_mean: np.ndarray

    def apply(self, features: Features) -> Features:
        pooled = (features.pooled - self.mean) @ self.matrix
        pooled /= np.linalg.norm(pooled, axis=1, keepdims=True) + 1e-6
        return Features(pooled, features.grid - self.grid_mean)


def fit_whitening(features: Features) -> Whitening:
    """Uses no labels."""
    sample = features[:: len(features) // _SAMPLE + 1]
    mean = sample.pooled.mean(axis=0)
    centred = sample.pooled - mean
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    floor = SHRINKAGE * variances.sum() / min(centred.shape) + 1e-6
    grid_mean = sample.grid.mean(axis=(0, 1), dtype=np.float32).astype(sample.grid.dtype)
    return Whitening(mean, directions / np.sqrt(variances.clip(min=0) + floor), grid_mean)
