"""What a frame is looked up by: its hash and its layout."""

import numpy as np

from .layout import LAYOUT_VALUES, layouts
from .phash import HASH_BYTES, distances, target_hashes

KEY = np.dtype([("hash", np.uint8, HASH_BYTES), ("layout", np.float16, LAYOUT_VALUES)])

_TWIN_BITS, _TWIN_LIKENESS = 8, 0.995


def frame_keys(frames: np.ndarray) -> np.ndarray:
    keys = np.empty(len(frames), KEY)
    if len(frames):
        keys["hash"], keys["layout"] = target_hashes(frames), layouts(frames)
    return keys


def are_twins(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two pictures' keys are so nearly the same that only one need be searched for."""
    likeness = np.vecdot(one["layout"].astype(np.float32), other["layout"])
    near = distances(one["hash"], other["hash"]) <= _TWIN_BITS
    return bool((near & (likeness >= _TWIN_LIKENESS)).all())
