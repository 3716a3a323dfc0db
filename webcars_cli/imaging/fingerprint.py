"""Perceptual hashes of a picture's views: a short one to search by and a long one to confirm."""

from pathlib import Path

import imagehash
import numpy as np
from PIL import Image, ImageOps

from .decode import open_picture

SHORT_BYTES = 8
LONG_BYTES = 32
UNMIRRORED_VIEWS = 2  # the whole picture, and the picture inside its border
VIEWS = 2 * UNMIRRORED_VIEWS
BLANK = b""  # the fingerprint of a picture of one colour, whose hashes would be noise

_DECODE_SIZE = 128
_HASH_INPUT = (64, 64)
_SAME_LEVEL = 24  # of 255; wide enough for JPEG ringing along a border
_BLANK_RANGE = 6


def fingerprint(source: bytes | Path) -> bytes:
    """`VIEWS` pairs of hashes, the unmirrored views first; or `BLANK`."""
    picture = open_picture(source, at_least=_DECODE_SIZE)
    if all(high - low <= _BLANK_RANGE for low, high in np.array(picture.getextrema())):
        return BLANK
    grey = picture.convert("L")
    views = [view.resize(_HASH_INPUT, Image.Resampling.LANCZOS) for view in (grey, _inside_border(grey))]
    views += [ImageOps.mirror(view) for view in views]
    return b"".join(
        np.packbits(imagehash.phash(view, hash_size=side).hash).tobytes() for view in views for side in (8, 16)
    )


def _inside_border(grey: Image.Image) -> Image.Image:
    levels = np.asarray(grey, dtype=np.int16)
    content = np.abs(levels - levels[0, 0]) > _SAME_LEVEL
    return grey.crop(Image.fromarray(content).getbbox())
