"""Each exported image's name and content."""

import io
import unicodedata
from collections import defaultdict
from typing import Any

from PIL import Image, ImageOps

from ..choices import Format
from ..imaging.decode import named_as_image, open_image
from ..imaging.metadata import exif_credits, strip_private_metadata
from ..readers.local import is_url
from ..settings import ExportSettings
from ..writers.folder_names import file_names

ManifestRow = dict[str, Any]

_LOSSY = (".jpg", ".heic", ".avif")
_SPELLINGS = {".jpg": (".jpg", ".jpeg"), ".png": (".png",), ".webp": (".webp",)}  # as loaders know them


def name_files(rows: list[ManifestRow], settings: ExportSettings) -> None:
    """Give each row a `file_name`: the user's own, or for a download its hash. `own_name` is its origin's."""
    folders: dict[object, list[ManifestRow]] = defaultdict(list)
    for row in rows:
        folders[row["split"], settings.format is Format.FOLDER and row["category"]].append(row)
    for held in folders.values():
        wanted = [(*_stem_and_suffix(row, _form(row, settings)[0]), row["sha256"]) for row in held]
        for row, name in zip(held, file_names(wanted, for_cells=settings.format is Format.CSV), strict=True):
            row["file_name"] = name


def own_name(origin: str) -> str | None:
    return None if is_url(origin) else unicodedata.normalize("NFC", origin.replace("\\", "/").rpartition("/")[2])


def content(stored: bytes, row: ManifestRow, settings: ExportSettings) -> bytes:
    suffix, is_unchanged = _form(row, settings)
    if is_unchanged:
        return strip_private_metadata(stored)
    # Data loaders ignore EXIF orientation and transparency, so these are written as they are shown.
    image, data = open_image(stored, at_least=settings.resize), io.BytesIO()
    if settings.resize and row["shorter_side"] > settings.resize:
        image = ImageOps.cover(image, (settings.resize, settings.resize), Image.Resampling.LANCZOS)
    image.save(data, "JPEG" if suffix == ".jpg" else "PNG", quality=95, exif=exif_credits(stored))
    return data.getvalue()


def _form(row: ManifestRow, settings: ExportSettings) -> tuple[str, bool]:
    """Return the extension of the image's format in the export, and whether its pixels go as they are stored."""
    suffix = f".{row['stored_path'].rpartition('.')[2]}"
    is_too_large = settings.resize is not None and row["shorter_side"] > settings.resize
    # WebDataset finds an image by its extension, so all must share one.
    as_jpeg = suffix in _LOSSY or settings.format is Format.WEBDATASET
    if row["plain"] and not is_too_large and (suffix == ".jpg" or not as_jpeg):
        return suffix, True
    return ".jpg" if as_jpeg else ".png", False


def _stem_and_suffix(row: ManifestRow, suffix: str) -> tuple[str, str]:
    name = row["own_name"] or row["sha256"]
    stem, dot, extension = name.rpartition(".")
    if not named_as_image(name):
        return name, suffix
    return stem, dot + extension if f".{extension.lower()}" in _SPELLINGS[suffix] else suffix
