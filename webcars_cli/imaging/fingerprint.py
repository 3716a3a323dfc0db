"""An image's fingerprint: a small grey frame of the whole, and another of what is inside its border, if it has one."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..errors import Rejected
from ..reasons import Reason
from .decode import decode_small, is_blank
from .flaws import pixel_flaws

SIDE = 64
_DECODED_SIDE = 80
_SAME_LEVEL = 24  # of 255; wide enough for JPEG ringing along a border
_LEAST_TRIM = 0.97  # of the area
_LEAST_INSIDE = 16  # pixels
_DIFFERS = (np.abs(np.arange(256)[:, None] - np.arange(256)) > _SAME_LEVEL).tolist()  # from each grey level


class Fingerprint(NamedTuple):
    frames: bytes  # none for a blank image
    content_pixels: int  # the image's, less a border on opposite sides


def fingerprint(source: bytes | Path) -> Fingerprint:
    grey, _, size, _ = decode_small(source, _DECODED_SIDE)
    return _fingerprint(grey, size, source)


def fingerprint_and_flaws(source: bytes | Path) -> tuple[Fingerprint, list[Reason]]:
    """Return both from one decode. A blank image has no flaws."""
    grey, _, size, _ = decode_small(source, _DECODED_SIDE)
    found = _fingerprint(grey, size, source)
    return found, pixel_flaws(grey, source) if found.frames else []


def _fingerprint(grey: Image.Image, size: tuple[int, int], source: bytes | Path) -> Fingerprint:
    if (excess := min(grey.size) // (3 * SIDE)) > 1:
        grey = grey.reduce(excess)
    levels = np.asarray(grey)
    if np.ptp(levels) <= _SAME_LEVEL and is_blank(source):
        return Fingerprint(b"", 0)
    boxes, share = [(0, 0, *grey.size)], 1.0
    differs = grey.point(_DIFFERS[levels[0, 0]])
    left, top, right, bottom = box = differs.getbbox() or boxes[0]
    inside = (right - left) * (bottom - top) / levels.size
    if inside < _LEAST_TRIM and min(right - left, bottom - top) >= _LEAST_INSIDE:
        boxes.append(box)
        if (left and right < grey.width) or (top and bottom < grey.height):
            share = 0.9 * inside  # a little less, so that the original beats its bordered copy
    frames = b"".join(grey.resize((SIDE, SIDE), Image.Resampling.BILINEAR, box).tobytes() for box in boxes)
    return Fingerprint(frames, round(share * size[0] * size[1]))


def frames_or_nothing(source: bytes | Path) -> bytes:
    try:
        return fingerprint(source).frames
    except Rejected:
        return b""


def as_frames(packed: bytes) -> np.ndarray:
    return np.frombuffer(packed, np.uint8).reshape(-1, SIDE, SIDE)
