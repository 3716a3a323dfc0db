"""imagehash's pHash of centred views of many frames at once.

A known image is hashed once, by its inner part. A new one is hashed at a ladder of zooms, plain and mirrored,
so that one rung shows the same part whichever of the two was cropped.
"""

from functools import cache

import numpy as np

from .fingerprint import SIDE

SHORT_BYTES = 8  # 8 x 8 frequencies, to search by
LONG_BYTES = 32  # 16 x 16, to confirm
HASH_BYTES = SHORT_BYTES + LONG_BYTES
INNER = 0.7
ZOOMS = INNER * (1 / INNER) ** (np.arange(-8, 10) / 9)  # from 0.51 to the whole, in steps of 4%
RECIPE = "pHash, 8 x 8 and 16 x 16, of the inner 70% of 64 px grey frames, whole and inside the border; version 1"

_FREQUENCIES = 16
_MIRROR = np.float32(-1) ** np.arange(_FREQUENCIES, dtype=np.float32)
_LEAST_CONTRAST = 1.0  # grey levels, as a standard deviation: the hash of anything flatter is noise


def target_hashes(frames: np.ndarray) -> np.ndarray:
    """Return (frames, HASH_BYTES): the hash of each frame's inner part, or of the whole where that is flat."""
    hashes = view_hashes(frames, (INNER,))[:, 0, 0]
    flat = ~hashes.any(axis=1)
    hashes[flat] = view_hashes(frames[flat], (1.0,))[:, 0, 0]
    return hashes


def view_hashes(frames: np.ndarray, zooms: tuple[float, ...] = tuple(ZOOMS)) -> np.ndarray:
    """Return (frames, zooms, plain and mirrored, HASH_BYTES), all zeros for a flat view."""
    bases = _bases(zooms)
    across = frames.astype(np.float32).reshape(-1, SIDE) @ bases.reshape(-1, SIDE).T
    plain = bases @ across.reshape(len(frames), SIDE, len(zooms), _FREQUENCIES).transpose(0, 2, 1, 3)
    both = np.stack([plain, plain * _MIRROR], axis=2)
    hashes = np.concatenate([_above_median(both[..., :8, :8]), _above_median(both)], axis=-1)
    detail = plain.reshape(*plain.shape[:2], _FREQUENCIES**2)[..., 1:]
    hashes[2 * np.sqrt(np.vecdot(detail, detail)) < _LEAST_CONTRAST] = 0
    return hashes


def distances(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return the bits in which the long hashes of each pair differ."""
    return np.bitwise_count((one ^ other).view(np.uint64)[:, 1:]).sum(axis=1)


def _above_median(blocks: np.ndarray) -> np.ndarray:
    values = blocks.reshape(*blocks.shape[:-2], blocks.shape[-1] ** 2)
    return np.packbits(values > np.sort(values)[..., values.shape[-1] // 2 - 1, None], axis=-1)


@cache
def _bases(zooms: tuple[float, ...]) -> np.ndarray:
    """Return each centred window's DCT as weights on the frame's pixels: (zooms, frequencies, SIDE)."""
    zoom = np.array(zooms)[:, None, None]
    edges = ((np.arange(SIDE + 1) / SIDE - 0.5) / zoom + 0.5).clip(0, 1)
    middles = (edges[..., 1:] + edges[..., :-1]) / 2
    weights = np.diff(edges) * np.cos(np.pi * np.arange(_FREQUENCIES)[:, None] * middles)
    # Brightness alone must not leak into any frequency but the first.
    weights[:, 1:] -= weights[:, :1] * weights[:, 1:].sum(axis=2, keepdims=True)
    return weights.astype(np.float32)
