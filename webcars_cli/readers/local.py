"""Images that the user already has: category folders, or a table of paths and URLs."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from ..errors import InputError
from ..imaging.decode import looks_like_image
from ..records import Candidate
from .archives import is_archive
from .tables import TableRow, category_name, load_rows, read_table

ORIGIN_COLUMNS = ("path", "url")
_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.I)


def is_url(origin: str) -> bool:
    return _URL.match(origin) is not None


def holds_images(path: Path) -> bool:
    """Return whether this is something to import, not a name or a list of names to crawl."""
    if not os.path.isfile(path) or (is_archive(path.name) and path.suffix.lower() != ".parquet"):
        return os.path.isdir(path) or os.path.isfile(path)
    rows = load_rows(path)
    return bool(rows and rows[0].cells.keys() & ORIGIN_COLUMNS)


def file_stamp(path: str) -> str | None:
    """Return the file's size and time, which change when it does, or None if it is not there."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return f"{status.st_size}:{status.st_mtime_ns}"


def walk_files(folder: Path, *, skip: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield each directory with its files' names, in a fixed order, less hidden ones and the folder `skip`."""
    visited = {skip.resolve()}
    for directory, subfolders, _ in os.walk(folder, followlinks=True):
        if (real := Path(directory).resolve()) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__MACOSX")))
        with os.scandir(directory) as entries:  # unlike the walk's names, these know a file from a dangling link
            names = sorted(entry.name for entry in entries if entry.is_file() and not entry.name.startswith("."))
        yield directory, names


def images_among(directory: str, names: list[str]) -> list[str]:
    paths = (directory + os.sep + name for name in names)
    return [path for path in paths if looks_like_image(path)]


def walk_images(folder: Path, *, skip: Path) -> Iterator[Path]:
    return (Path(path) for listing in walk_files(folder, skip=skip) for path in images_among(*listing))


def read_folder(folder: Path, *, skip: Path, need_category: bool) -> tuple[list[Candidate], list[str]]:
    """Return candidates named by their top subfolder, and the loose images that have none.

    A folder with no subfolders of images is one category.
    """
    root = folder.resolve()
    filed: list[Candidate] = []
    loose: list[str] = []
    for directory, names in walk_files(root, skip=skip):
        images, parts = images_among(directory, names), Path(directory).relative_to(root).parts
        if undecodable := [path for path in images if not _is_text(path)]:
            raise InputError(f"The file name {undecodable[0]!a} is not valid text. Rename it.")
        if parts:
            filed += _filed_under(parts[0], images)
        else:
            loose = images
    if not (filed or loose):
        raise InputError(f"There are no pictures under {folder}.")
    return (filed, loose) if filed and need_category else (filed + _filed_under(root.name, loose), [])


def _filed_under(name: str, images: list[str]) -> list[Candidate]:
    category = category_name(name, images[0]) if images else name
    return [Candidate(category, path, "folder") for path in images]


def read_listing(table: Path) -> tuple[list[Candidate], dict[str, str]]:
    """Return a table's candidates and category descriptions. No other column is read."""
    rows = read_table(table, ORIGIN_COLUMNS)
    candidates = [
        Candidate(
            row.category,
            row_origin(row),
            "table",
            page_url=row.cells.get("page_url"),
            license=row.cells.get("license"),
            author=row.cells.get("author"),
        )
        for row in rows
    ]
    return candidates, {row.category: text for row in rows if (text := row.words("description"))}


def row_origin(row: TableRow) -> str:
    """Return a row's URL, or its path made absolute from the table's own folder."""
    text = row.get("path") or row.get("url")
    if text is None:
        raise InputError(f"{row.place}: neither a path nor a URL is given.")
    if is_url(text):
        return text
    if "\0" in text:
        raise InputError(f"{row.place}: the path holds characters that are not text.")
    written = Path(os.path.expanduser(text.replace("\\", "/")))
    path = row.file.parent / written
    return str(_resolved(path.parent.absolute()) / path.name)


@lru_cache(maxsize=4096)
def _resolved(folder: Path) -> Path:
    return folder.resolve()


def _is_text(name: str) -> bool:
    return name.isascii() or not re.search("[\ud800-\udfff]", name)
