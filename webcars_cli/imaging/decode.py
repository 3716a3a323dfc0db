"""The one way to open a picture: upright, in sRGB on white, first frame, typed by its bytes."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from ..errors import Rejected
from ..records import PictureInfo

MAX_PIXELS = 150_000_000
MAX_BYTES = 64 * 2**20
EXTENSIONS = {
    "JPEG": "jpg",
    "PNG": "png",
    "WEBP": "webp",
    "GIF": "gif",
    "BMP": "bmp",
    "TIFF": "tif",
    "AVIF": "avif",
    "HEIF": "heic",
    "ICO": "ico",
}
PLAIN_FORMATS = {"JPEG", "PNG", "WEBP"}

Picture = bytes | Path | Image.Image

register_heif_opener()
# MAX_PIXELS is the limit here; Pillow would warn about large photos that are under it.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def open_picture(source: Picture, *, at_least: int | None = None) -> Image.Image:
    """Decode to RGB. With `at_least`, a JPEG may come back smaller, but no side under that many pixels."""
    if isinstance(source, Image.Image):
        return _as_shown(source.copy(), None)
    with _opened(source) as image:
        return _as_shown(image, at_least)


def squashed(source: Picture, size: tuple[int, int]) -> np.ndarray:
    """The whole picture at (height, width): a crop could hide what makes it junk."""
    picture = open_picture(source, at_least=max(size))
    return np.asarray(picture.resize(size[::-1], Image.Resampling.BILINEAR))


def inspect_picture(data: bytes) -> PictureInfo:
    """Describe a file after proving that it decodes to the end."""
    if not data:
        raise Rejected("empty")
    with _opened(data) as image:
        width, height = image.size
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        plain = (
            image.format in PLAIN_FORMATS
            and image.mode in ("RGB", "L")
            and orientation in (0, 1)
            and not image.has_transparency_data
            and not getattr(image, "is_animated", False)
        )
        extension = EXTENSIONS.get(image.format or "", "jpg")  # MPO is a JPEG with more frames
        _as_shown(image, at_least=1)
    if orientation in (5, 6, 7, 8):
        width, height = height, width
    return PictureInfo(extension, width, height, plain)


def looks_like_picture(path: Path) -> bool:
    """Whether the file is named as a picture or starts like one."""
    if Image.registered_extensions().get(path.suffix.lower()) in EXTENSIONS:
        return True
    try:
        with _opened(path):
            return True
    except Rejected:
        return False


@contextmanager
def _opened(source: bytes | Path) -> Iterator[Image.Image]:
    stream = io.BytesIO(source) if isinstance(source, bytes) else source
    try:
        with Image.open(stream, formats=list(EXTENSIONS)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError(f"{image.width} x {image.height} pixels")
            yield image
    except UnidentifiedImageError as error:
        raise Rejected("not-a-picture") from error
    except Image.DecompressionBombError as error:
        raise Rejected("too-large", str(error)) from error
    except Exception as error:  # decoders raise nearly anything on damaged bytes
        raise Rejected("corrupt", str(error)) from error


def _as_shown(image: Image.Image, at_least: int | None) -> Image.Image:
    if at_least:
        image.draft(None, (at_least, at_least))
    profile = image.info.get("icc_profile")
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I;16"):
        image = _grey_to_8_bits(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if profile and (to_srgb := _colour_transform(profile, image.mode)):
        image = to_srgb.apply(image)
    shown = image.convert("RGB")
    shown.info.clear()
    return shown


def _grey_to_8_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips 16-bit grey to white."""
    levels = np.asarray(image)
    grey = (levels >> 8).astype(np.uint8)
    grey[levels == image.info.get("transparency", -1)] = 255
    return Image.fromarray(grey)


@lru_cache(maxsize=32)
def _colour_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None  # browsers too ignore a profile that is damaged or does not fit
