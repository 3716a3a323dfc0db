"""What a frame is looked up by: its pHash, and a layout so coarse that an off-centre crop changes it little."""

import numpy as np

from ..imaging.phash import HASH_BYTES, distances, target_hashes
from .align import grid, sampler

GIST_SIZE = 96
_SAMPLES, _CELLS = 32, 4
_SHRINK = sampler(grid(_SAMPLES), np.float32(0.02))
_POOL = np.exp(-0.5 * np.square((0.85 * grid(_CELLS)[:, None] - grid(_SAMPLES)) / 0.1))
_POOL /= _POOL.sum(axis=1, keepdims=True)


KEY = np.dtype([("hash", np.uint8, HASH_BYTES), ("layout", np.float16, GIST_SIZE)])

_TWIN_BITS, _TWIN_LIKENESS = 8, 0.995


def frame_keys(frames: np.ndarray) -> np.ndarray:
    keys = np.empty(len(frames), KEY)
    if len(frames):
        keys["hash"], keys["layout"] = target_hashes(frames), gist_descriptors(frames)
    return keys


def are_twins(one: np.ndarray, other: np.ndarray) -> bool:
    """Return whether two images' keys are so nearly the same that only one need be searched for."""
    likeness = np.vecdot(one["layout"].astype(np.float32), other["layout"])
    near = distances(one["hash"], other["hash"]) <= _TWIN_BITS
    return bool((near & (likeness >= _TWIN_LIKENESS)).all())


def gist_descriptors(frames: np.ndarray) -> np.ndarray:
    """Return a GIST-like descriptor of each frame: (frames, LAYOUT_VALUES), of unit length."""
    small = _SHRINK @ frames.astype(np.float32) @ _SHRINK.T
    down, across = np.gradient(small, axis=(1, 2))
    slopes = np.stack([across, down, 0.7 * (across + down), 0.7 * (across - down)], axis=1)
    edges = _POOL @ np.sqrt(np.abs(slopes)) @ _POOL.T
    busyness = edges.mean(axis=1, keepdims=True)
    parts = [_pattern(_POOL @ small @ _POOL.T), 0.7 * _pattern(busyness), _pattern(edges - busyness)]
    return _pattern(np.concatenate(parts, axis=1))


def mirrored(rows: np.ndarray) -> np.ndarray:
    """Return the layouts of the frames' mirror images, in which the two diagonals change places."""
    return rows.reshape(-1, 6, _CELLS, _CELLS)[:, [0, 1, 2, 3, 5, 4], :, ::-1].reshape(rows.shape)


def _pattern(values: np.ndarray) -> np.ndarray:
    rows = values.reshape(len(values), -1)
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)
