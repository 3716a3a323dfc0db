"""An image's cacheable row: its pooled embedding, joined to a small grid of its feature map. This needs no torch."""

from functools import lru_cache

import numpy as np

from ..records import Features

GRID_SIDE = 4
GRID_CHANNELS = 64
POOLED_SCALE = 4.0  # in the head's input: the pooled embedding carries more than the grid
EPSILON = 0.1  # the least attention that a position gets, before the weights are normalised
_GRID_VALUES = GRID_SIDE**2 * GRID_CHANNELS


@lru_cache
def projection(channels: int) -> np.ndarray:
    """Return the random projection of a feature map's channels to the grid's."""
    # RandomState's stream is frozen across numpy versions, so cached rows stay comparable.
    return np.random.RandomState(0).standard_normal((channels, GRID_CHANNELS)).astype(np.float32)


@lru_cache
def pooling(height: int, width: int) -> np.ndarray:
    """Return adaptive average pooling to the grid, as a matrix (grid positions, the map's positions)."""

    def along(size: int) -> np.ndarray:
        cells, places = np.arange(GRID_SIDE)[:, None], np.arange(size)
        inside = (places >= cells * size // GRID_SIDE) & (places < -(-(cells + 1) * size // GRID_SIDE))
        return inside / inside.sum(axis=1, keepdims=True)

    return np.kron(along(height), along(width)).astype(np.float32)


def pack(pooled: np.ndarray, projected: np.ndarray) -> np.ndarray:
    """Return rows with a unit-length embedding, and a grid whose positions have unit length on average.

    `projected` is the feature map (images, height, width, channels), after `projection`.
    """
    grid = _small(projected).reshape(len(projected), -1)
    return np.hstack([pooled / _lengths(pooled), GRID_SIDE * grid / _lengths(grid)]).astype(np.float16)


def unpack(rows: np.ndarray) -> Features:
    grid = rows[:, -_GRID_VALUES:].reshape(len(rows), GRID_SIDE**2, GRID_CHANNELS)
    return Features(rows[:, :-_GRID_VALUES], grid)


def full_grid(projected: np.ndarray) -> np.ndarray:
    """Return every position of each map (images, positions, channels), on the scale of `pack`'s grid."""
    count = len(projected)
    return (
        GRID_SIDE
        * projected.reshape(count, -1, GRID_CHANNELS)
        / _lengths(_small(projected).reshape(count, -1))[:, None]
    )


def _small(projected: np.ndarray) -> np.ndarray:
    return pooling(*projected.shape[1:3]) @ projected.reshape(len(projected), -1, GRID_CHANNELS)


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12)
