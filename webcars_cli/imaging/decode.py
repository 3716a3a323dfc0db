"""The one way to open an image: upright, in sRGB on white, first frame, typed by its bytes."""

import io
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError
from pillow_heif import register_heif_opener

from ..errors import Rejected
from ..reasons import Reason
from .levels import grey_to_8_bits
from .metadata import without_metadata

MAX_PIXELS = 150_000_000
MAX_BYTES = 64 * 2**20
_FROM_THE_WEB = {
    **{"JPEG": "jpg", "PNG": "png", "WEBP": "webp", "GIF": "gif", "BMP": "bmp", "TIFF": "tif"},
    **{"AVIF": "avif", "HEIF": "heic", "ICO": "ico"},
}
# The rarer decoders are less well tried, so only the user's own files reach them.
EXTENSIONS = {
    **{**_FROM_THE_WEB, "JPEG2000": "jp2", "SUN": "ras"},
    **{name: name.lower() for name in ("PPM", "PSD", "QOI", "DDS", "SGI", "PCX", "ICNS", "XBM", "XPM", "TGA")},
}
WEB_FORMATS, ALL_FORMATS = tuple(_FROM_THE_WEB), tuple(EXTENSIONS)
PLAIN_FORMATS = {"JPEG", "PNG", "WEBP"}
_UNREADABLE = (".svg", ".eps", ".jxl", ".exr", ".hdr", ".dcm", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf")
_BLANK_RANGE = 6
_TURNS = {  # by EXIF orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

ImageSource = bytes | Path | Image.Image

register_heif_opener()
_SUFFIXES = (*(suffix for suffix, name in Image.registered_extensions().items() if name in EXTENSIONS), *_UNREADABLE)
# MAX_PIXELS is the limit here; Pillow would warn about large photos that are under it.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(TiffImage|JpegImage)Plugin")  # damaged EXIF


class Small(NamedTuple):
    grey: Image.Image
    extension: str
    size: tuple[int, int]  # of the whole image, as shown
    plain: bool  # any loader shows it rightly


def open_image(source: ImageSource, *, at_least: int | None = None) -> Image.Image:
    """Decode to RGB. With `at_least`, a JPEG may come back smaller, but no side under that many pixels."""
    if isinstance(source, Image.Image):
        return _as_shown(source.copy())
    return _read(source, partial(_as_shown, at_least=at_least))[0]


def squashed(source: ImageSource, size: tuple[int, int]) -> np.ndarray:
    """Return the whole image resized to (height, width), since a crop could hide what makes it junk."""
    image = open_image(source, at_least=max(size))
    return np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR))


def decode_small(source: bytes | Path, at_least: int, formats: Sequence[str] = ALL_FORMATS) -> Small:
    """Return the image in grey, reduced while it is decoded where its format allows."""

    def small(image: Image.Image) -> Small:
        orientation, size = _orientation(image), image.size
        plain = (
            image.format in PLAIN_FORMATS
            and image.mode in ("RGB", "L")
            and orientation == 1
            and not image.has_transparency_data
            and not getattr(image, "is_animated", False)
        )
        extension = EXTENSIONS.get(image.format or "", "jpg")  # MPO is a JPEG with more frames
        drafted = image.draft("L", (at_least, at_least))
        if drafted and plain:
            # A reduced JPEG is rounded up to whole pixels, so its last ones may be mostly padding.
            return Small(image.crop(tuple(map(round, drafted[1]))), extension, size, plain)  # type: ignore[arg-type]
        grey = _as_shown(image).convert("L")
        return Small(grey, extension, (size[::-1] if orientation > 4 else size) if drafted else grey.size, plain)

    found, is_whole = _read(source, small, formats)
    return found if is_whole else found._replace(plain=False)


def colour_ranges(source: bytes | Path) -> np.ndarray:
    """Return the lowest and highest level of each colour."""
    return np.array(open_image(source, at_least=128).getextrema())


def is_blank(source: bytes | Path) -> bool:
    """Return whether the image is one colour."""
    return bool(np.ptp(colour_ranges(source), axis=1).max() <= _BLANK_RANGE)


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
    with suppress(Rejected):
        return _opened(Path(path), bool, WEB_FORMATS)
    return False


def _read[R](
    source: bytes | Path, read: Callable[[Image.Image], R], formats: Sequence[str] = ALL_FORMATS
) -> tuple[R, bool]:
    """Return what `read` makes of the image, and whether its metadata was sound. Browsers skip any that is not."""
    try:
        return _opened(source, read, formats), True
    except Rejected as failure:
        data = source if isinstance(source, bytes) else read_capped(source)
        if failure.reason is Reason.TOO_LARGE or isinstance(data, Rejected) or (bare := without_metadata(data)) == data:
            raise
        return _opened(bare, read, formats), False


def _opened[R](source: bytes | Path, read: Callable[[Image.Image], R], formats: Sequence[str]) -> R:
    try:
        with Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=list(formats)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError(f"{image.width} x {image.height} pixels")
            return read(image)
    except UnidentifiedImageError as error:
        raise Rejected(Reason.NOT_A_PICTURE) from error
    except Image.DecompressionBombError as error:
        raise Rejected(Reason.TOO_LARGE, str(error)) from error
    except Exception as error:  # decoders raise nearly anything on damaged bytes
        raise Rejected(Reason.CORRUPT, str(error)) from error


def _orientation(image: Image.Image) -> int:
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    return orientation if orientation in _TURNS else 1


def _as_shown(image: Image.Image, at_least: int | None = None) -> Image.Image:
    if at_least:
        image.draft(None, (at_least, at_least))
    image.load()  # a TIFF turns itself upright as it loads
    profile, turn = image.info.get("icc_profile"), _TURNS.get(_orientation(image))
    if image.mode.startswith(("I", "F")):
        image = grey_to_8_bits(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if isinstance(profile, bytes) and (to_srgb := _colour_transform(profile, image.mode)):
        image = to_srgb.apply(image)
    # Not `exif_transpose`, which writes the tags out again, and fails on any that are out of range.
    shown = image.convert("RGB") if turn is None else image.convert("RGB").transpose(turn)
    shown.info.clear()
    return shown


@lru_cache(maxsize=32)
def _colour_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None  # browsers too ignore a profile that is damaged or does not fit
