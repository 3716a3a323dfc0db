"""What is learnt from a file as it arrives: that it decodes, its size, and a quick hash to count it by."""

from collections.abc import Sequence

import imagehash
import numpy as np
from PIL import Image

from ..errors import Rejected
from ..reasons import Reason
from ..records import ImageInfo
from .decode import ALL_FORMATS, decode_small, is_blank

_HASH_SIDE = 16
_SAME_BITS = 20  # of 256: strict, since `dedupe` finds the rest
_MOSTLY = 0.7


def probe_image(data: bytes, min_size: int = 0, formats: Sequence[str] = ALL_FORMATS) -> ImageInfo:
    """Describe a file after proving that it decodes to the end."""
    if not data:
        raise Rejected(Reason.EMPTY)
    grey, extension, (width, height), plain = decode_small(data, 2 * _HASH_SIDE, formats)
    if min(width, height) < min_size:
        raise Rejected(Reason.TOO_SMALL, f"{width} x {height}", shorter_side=min(width, height))
    small = grey.resize((2 * _HASH_SIDE, 2 * _HASH_SIDE), Image.Resampling.BILINEAR)
    levels = np.bincount(np.frombuffer(small.tobytes(), np.uint8) >> 3)
    flat = bool((levels[1:] + levels[:-1]).max(initial=levels[0]) > _MOSTLY * levels.sum())
    blank = flat and is_blank(data)
    quick_hash = b"" if blank else np.packbits(imagehash.phash(small, _HASH_SIDE, highfreq_factor=2).hash).tobytes()
    return ImageInfo(extension, width, height, plain, quick_hash, flat)


def count_distinct(quick_hashes: Sequence[bytes]) -> int:
    """Return how many images are neither blank nor a plain copy of another."""
    hashes = np.frombuffer(b"".join(quick_hashes), np.uint64).reshape(-1, _HASH_SIDE**2 // 64)
    repeats = 0
    for start in range(0, len(hashes), 256):
        block, earlier = hashes[start : start + 256], hashes[: start + 256]
        distances = sum(
            np.bitwise_count(a[:, None] ^ b).astype(np.int16) for a, b in zip(block.T, earlier.T, strict=True)
        )
        repeats += int(np.tril(distances <= _SAME_BITS, start - 1).any(axis=1).sum())
    return len(hashes) - repeats
