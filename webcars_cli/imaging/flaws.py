"""Flaws that show in an image's pixels, measured on the small grey copy that hashing decodes."""

from pathlib import Path

import numpy as np
from PIL import Image

from ..reasons import Reason
from .decode import colour_ranges

_SIDE = 80  # so that blur is measured against the image's size, whatever that is
_LEAST_SIDE = 64  # a smaller image is soft by nature
_FRAME = 4  # pixels: a thin border would pass for a soft edge
# The extremes, not the mean: a night scene has its lights, and a studio shot has its subject.
_DARKEST_WHITE, _LIGHTEST_BLACK = 56, 190
_EXTREME_SHARE = 0.001
_LEAST_CONTENT = 0.03  # the share of the pixels that differ from the ground
_GROUND_LEVELS = 9
# Ratios of differences between neighbours: the fourth to the second, and, where noise hides that, second to first.
_LEAST_DETAIL, _LEAST_BEND = 2.15, 0.85


def pixel_flaws(grey: Image.Image, source: bytes | Path) -> list[Reason]:
    """Return at most one flaw, since the measure of each means little in the presence of the one before."""
    counts = np.array(grey.histogram())
    low, high = np.searchsorted(counts.cumsum() / counts.sum(), [_EXTREME_SHARE, 1 - _EXTREME_SHARE])
    # Deep blue is dark only in grey, and yellow light only in grey.
    if high <= _DARKEST_WHITE and colour_ranges(source).max() <= 2 * _DARKEST_WHITE:
        return [Reason.DARK]
    if low >= _LIGHTEST_BLACK and colour_ranges(source).min() >= 2 * _LIGHTEST_BLACK - 255:
        return [Reason.LIGHT]
    if np.convolve(counts, np.ones(_GROUND_LEVELS)).max() > (1 - _LEAST_CONTENT) * counts.sum():
        return [Reason.LOW_INFORMATION]
    return [Reason.BLURRY] if min(grey.size) >= _LEAST_SIDE and _is_blurry(grey) else []


def _is_blurry(grey: Image.Image) -> bool:
    scale = min(_SIDE / min(grey.size), 1)
    small = grey.resize((round(grey.width * scale), round(grey.height * scale)), Image.Resampling.LANCZOS)
    levels = np.asarray(small, np.float32)[_FRAME:-_FRAME, _FRAME:-_FRAME]
    first, second, fourth = (
        sum(np.linalg.norm(np.diff(levels, order, axis)) for axis in (0, 1)) for order in (1, 2, 4)
    )
    return bool(fourth < _LEAST_DETAIL * second or second < _LEAST_BEND * first)
