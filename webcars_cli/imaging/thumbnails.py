"""Small JPEG copies for pages to show, plain or under a heat map."""

import io

import numpy as np
from PIL import Image

from .decode import open_image

_WARM = np.array([255, 64, 0])


def thumbnail(data: bytes, side: int) -> bytes:
    return _jpeg(_reduced(data, side))


def under_heat(data: bytes, side: int, heat: np.ndarray) -> bytes:
    """Return a JPEG of the image under `heat`, which runs from 0, shown dark, to 1, shown bright and warm."""
    image = _reduced(data, side)
    weights = np.asarray(Image.fromarray(heat.astype(np.float32)).resize(image.size, Image.Resampling.BICUBIC))
    weights = weights.clip(0, 1)[..., None]
    lit = np.asarray(image.convert("L"))[..., None] * (0.45 + 0.55 * weights)
    return _jpeg(Image.fromarray((lit + (_WARM - lit) * 0.7 * weights**1.5).astype(np.uint8)))


def _reduced(data: bytes, side: int) -> Image.Image:
    image = open_image(data, at_least=side * 2 // 3)
    image.thumbnail((side, side), Image.Resampling.BILINEAR)
    return image


def _jpeg(image: Image.Image) -> bytes:
    data = io.BytesIO()
    image.save(data, "JPEG", quality=80)
    return data.getvalue()
