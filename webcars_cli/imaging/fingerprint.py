"""Perceptual hashes of a picture's views: a short one to search by and a long one to confirm."""

from collections.abc import Iterable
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
    whole, whole_mirrored = _hashes(grey)
    box = _inside_border(grey)
    inner, inner_mirrored = (whole, whole_mirrored) if box in (None, (0, 0, *grey.size)) else _hashes(grey.crop(box))
    return whole + inner + whole_mirrored + inner_mirrored


def _hashes(view: Image.Image) -> tuple[bytes, bytes]:
    """The short and long hash of a view, and those of its mirror image."""
    # Given the sizes that imagehash wants, its own slower resizing has nothing to do.
    large = view.resize(_HASH_INPUT, Image.Resampling.BILINEAR)
    sizes = large.reduce(2), large

    def joined(images: Iterable[Image.Image]) -> bytes:
        return b"".join(np.packbits(imagehash.phash(image, image.width // 4).hash).tobytes() for image in images)

    return joined(sizes), joined(map(ImageOps.mirror, sizes))


def _inside_border(grey: Image.Image) -> tuple[int, int, int, int] | None:
    corner = np.array(grey.getpixel((0, 0)))
    return grey.point((np.abs(np.arange(256) - corner) > _SAME_LEVEL).tolist()).getbbox()
