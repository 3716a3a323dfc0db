"""Shrunk PCA whitening, so that what tells categories apart is not drowned by what they share."""

from dataclasses import dataclass

import numpy as np

from ..records import Features
from .blocks import as_float32, blocks, map_blocks

SHRINKAGE = 2.0  # average variances added to every direction, so that faint ones are not blown up
_SAMPLE = 50_000


@dataclass(frozen=True)
class Whitening:
    mean: np.ndarray
    matrix: np.ndarray
    grid_mean: np.ndarray

    def apply(self, pooled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the whitened embeddings at unit length, and the lengths that they had."""
        whitened, lengths = np.empty(pooled.shape, np.float16), np.empty(len(pooled), np.float32)
        turned = map_blocks(lambda rows: (as_float32(pooled[rows]) - self.mean) @ self.matrix, len(pooled))
        for rows, block in zip(blocks(len(pooled)), turned, strict=True):
            lengths[rows] = np.linalg.norm(block, axis=1)
            whitened[rows] = block / (lengths[rows, None] + 1e-6)
        return whitened, lengths


def fit_whitening(features: Features, rows: np.ndarray) -> Whitening:
    """Return the whitening of a sample of those rows. It uses no labels."""
    sample = features[rows[:: len(rows) // _SAMPLE + 1]]
    mean = as_float32(sample.pooled).mean(axis=0)
    centred = sample.pooled - mean
    variances, directions = np.linalg.eigh(centred.T @ centred / len(centred))
    floor = SHRINKAGE * variances.sum() / min(centred.shape) + 1e-6
    grid_mean = sample.grid.mean(axis=(0, 1), dtype=np.float32).astype(sample.grid.dtype)
    return Whitening(mean, directions / np.sqrt(variances.clip(min=0) + floor), grid_mean)
