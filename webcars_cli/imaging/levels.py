"""Grey images of more than 8 bits, which Pillow's own conversion clips to white or black."""

import numpy as np
from PIL import ExifTags, Image

# A 32-bit file does not say which level is white, so it is the first of these that covers the image.
_WHITES = (255, 2**12 - 1, 2**16 - 1, 2**24 - 1, 2**31 - 1)
_OVERSHOOT = 1.5  # of floats meant to run from 0 to 1
_UNSIGNED = (1,)  # a TIFF's sample format, and its default


def grey_to_8_bits(image: Image.Image) -> Image.Image:
    levels = np.asarray(image)
    if image.mode.startswith("I;16"):
        grey = (levels >> 8).astype(np.uint8)
    else:
        tags = getattr(image, "tag_v2", None)
        is_unsigned = image.mode == "I" and tags is not None and tags.get(ExifTags.Base.SampleFormat, (1,)) == _UNSIGNED
        grey = _scaled(levels.view(np.uint32) if is_unsigned else np.nan_to_num(levels, posinf=0, neginf=0))
    grey[levels == image.info.get("transparency", np.nan)] = 255
    return Image.fromarray(grey)


def _scaled(levels: np.ndarray) -> np.ndarray:
    low, high = float(levels.min()), float(levels.max())
    if low < -0.1 * abs(high):  # measurements, not brightness: stretch them
        black, white = low, high
    elif levels.dtype.kind == "f" and high <= _OVERSHOOT:
        black, white = 0, 1
    else:
        whites = (*_WHITES[:-1], 2**32 - 1) if levels.dtype.kind == "u" else _WHITES
        black, white = 0, next((white for white in whites if high <= white), high)
    return ((levels.astype(np.float32) - black) * (255 / (white - black or 1))).clip(0, 255).round().astype(np.uint8)
