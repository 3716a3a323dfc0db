"""The one way to open an image: upright, in sRGB on white, first frame, typed by its bytes."""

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
from ..reasons import Reason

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
_BLANK_RANGE = 6

ImageSource = bytes | Path | Image.Image

register_heif_opener()
_SUFFIXES = tuple(suffix for suffix, format in Image.registered_extensions().items() if format in EXTENSIONS)
# MAX_PIXELS is the limit here; Pillow would warn about large photos that are under it.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def open_image(source: ImageSource, *, at_least: int | None = None) -> Image.Image:
    """Decode to RGB. With `at_least`, a JPEG may come back smaller, but no side under that many pixels."""
    if isinstance(source, Image.Image):
        return _as_shown(source.copy(), None)
    with _opened(source) as image:
        return _as_shown(image, at_least)


def squashed(source: ImageSource, size: tuple[int, int]) -> np.ndarray:
    """Return the whole image resized to (height, width), since a crop could hide what makes it junk."""
    image = open_image(source, at_least=max(size))
    return np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR))


def decode_small(source: bytes | Path, at_least: int) -> tuple[Image.Image, str, tuple[int, int], bool]:
    """Return a small grey image, the file's extension, its size as shown, and whether any loader shows it rightly."""
    with _opened(source) as image:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        size = image.size[::-1] if orientation in (5, 6, 7, 8) else image.size
        plain = (
            image.format in PLAIN_FORMATS
            and image.mode in ("RGB", "L")
            and orientation in (0, 1)
            and not image.has_transparency_data
            and not getattr(image, "is_animated", False)
        )
        extension = EXTENSIONS.get(image.format or "", "jpg")  # MPO is a JPEG with more frames
        drafted = image.draft("L", (at_least, at_least))
        if drafted and plain:
            # A reduced JPEG is rounded up to whole pixels, so its last ones may be mostly padding.
            return image.crop(tuple(map(round, drafted[1]))), extension, size, plain  # type: ignore[arg-type]
        return _as_shown(image, None).convert("L"), extension, size, plain


def is_blank(source: bytes | Path) -> bool:
    """Return whether the image is one colour."""
    return all(high - low <= _BLANK_RANGE for low, high in np.array(open_image(source, at_least=128).getextrema()))


def read_capped(path: Path) -> bytes | Rejected:
    try:
        if not path.is_file():
            return Rejected(Reason.MISSING)
        if path.stat().st_size > MAX_BYTES:
            return Rejected(Reason.TOO_LARGE, f"over {MAX_BYTES:,} bytes")
        return path.read_bytes()
    except OSError as error:
        return Rejected(Reason.UNREADABLE, error.strerror or "")


def named_as_image(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def looks_like_image(path: str) -> bool:
    """Return whether the file is named as an image or starts like one."""
    if named_as_image(path):
        return True
    try:
        with _opened(Path(path)):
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
        raise Rejected(Reason.NOT_A_PICTURE) from error
    except Image.DecompressionBombError as error:
        raise Rejected(Reason.TOO_LARGE, str(error)) from error
    except Exception as error:  # decoders raise nearly anything on damaged bytes
        raise Rejected(Reason.CORRUPT, str(error)) from error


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
    """Return 16-bit grey as 8-bit. Pillow's own conversion clips it to white."""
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
