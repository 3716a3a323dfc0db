"""Small JPEG copies for pages to show, plain or under a heat map."""

import io

import numpy as np
from PIL import Image

from .decode import open_picture

_WARM = np.array([255, 64, 0])


def thumbnail(data: bytes, side: int) -> bytes:
    return _jpeg(_reduced(data, side))


def under_heat(data: bytes, side: int, heat: np.ndarray) -> bytes:
    """`heat` runs from 0, shown dark, to 1, shown bright and warm."""
    picture = _reduced(data, side)
    weights = np.asarray(Image.fromarray(heat.astype(np.float32)).resize(picture.size, Image.Resampling.BICUBIC))
    weights = weights.clip(0, 1)[..., None]
    lit = np.asarray(picture.convert("L"))[..., None] * (0.45 + 0.55 * weights)
    return _jpeg(Image.fromarray((lit + (_WARM - lit) * 0.7 * weights**1.5).astype(np.uint8)))


def _reduced(data: bytes, side: int) -> Image.Image:
    picture = open_picture(data, at_least=side * 2 // 3)
    picture.thumbnail((side, side), Image.Resampling.BILINEAR)
    return picture


def _jpeg(picture: Image.Image) -> bytes:
    data = io.BytesIO()
    picture.save(data, "JPEG", quality=80)
    return data.getvalue()
