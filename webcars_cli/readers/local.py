"""Files on this machine: walking folders, and finding the file that a table's row names."""

import os
import re
import unicodedata
from collections.abc import Iterator
from functools import cache, reduce
from pathlib import Path

from ..errors import InputError
from ..imaging.decode import looks_like_image
from .archives import is_hidden
from .rows import TableRow

_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.I)


def is_url(origin: str) -> bool:
    return "://" in origin and _URL.match(origin) is not None


def file_stamp(path: str) -> str | None:
    """Return the file's size and time, which change when it does, or None if it is not there."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return f"{status.st_size}:{status.st_mtime_ns}"


def absolute(path: Path) -> Path:
    """Return the path with its folders resolved. A file keeps its own name, even if it is a link."""
    return path.resolve() if os.path.isdir(path) else path.absolute().parent.resolve() / path.name


def walk_files(folder: Path, *, skip: Path, unread: dict[str, str] | None = None) -> Iterator[tuple[str, list[str]]]:
    """Yield each directory with its files' names, in a fixed order, less hidden ones and the folder `skip`.

    `unread` is given each path that could not be followed, and why.
    """
    unread, visited, skipped = {} if unread is None else unread, set(), skip.resolve()

    def refused(error: OSError) -> None:
        unread[error.filename] = "unreadable folders"

    for directory, subfolders, _ in os.walk(folder, onerror=refused, followlinks=True):
        if (real := Path(directory).resolve()) in visited or real == skipped:
            subfolders.clear()
            unread |= {} if real == skipped else {directory: "links to a folder already read"}
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not is_hidden(name))
        with os.scandir(directory) as found:  # unlike the walk's names, these know a file from a dangling link
            entries = [entry for entry in found if not is_hidden(entry.name)]
        unread |= {
            entry.path: "dangling links" for entry in entries if entry.is_symlink() and not os.path.exists(entry)
        }
        yield directory, sorted(entry.name for entry in entries if entry.path not in unread and entry.is_file())


def images_among(directory: str, names: list[str]) -> list[str]:
    paths = (directory + os.sep + name for name in names)
    return [path for path in paths if looks_like_image(path)]


def walk_images(folder: Path, *, skip: Path) -> Iterator[Path]:
    return (Path(path) for listing in walk_files(folder, skip=skip) for path in images_among(*listing))


class OriginFinder:
    """Makes the paths in tables absolute, and spells them as the disk does. It lists each folder once at most."""

    def __init__(self) -> None:
        self._folder, self._names = cache(self._find_folder), cache(_names_by_spelling)

    def __call__(self, row: TableRow) -> str:
        """Return a row's URL, or its path from the table's own folder."""
        text = row.get("path") or row.get("url")
        if text is None:
            raise InputError(f"{row.place}: neither a path nor a URL is given.")
        if is_url(text):
            return text
        if "\0" in text:
            raise InputError(f"{row.place}: the path holds characters that are not text.")
        folder, name = os.path.split(os.path.expanduser(text.replace("\\", "/")))
        return self._spelt(self._folder(row.file, folder), name)

    def _find_folder(self, table: Path, written: str) -> str:
        return os.path.realpath(reduce(self._spelt, list((table.parent / written).absolute().parts)))

    def _spelt(self, folder: str, name: str) -> str:
        """Return the path, in the Unicode form and letter case on the disk if there is only one such name."""
        path = os.path.join(folder, name)  # noqa: PTH118 - pathlib would double the time of a long table
        if not os.path.lexists(path) and len(alike := self._names(folder).get(spelling(name), [])) == 1:
            return path.removesuffix(name) + alike[0]
        return path


def spelling(name: str) -> str:
    """Return what names share that macOS or Windows would take for the same."""
    return unicodedata.normalize("NFC", name).casefold()


def _names_by_spelling(folder: str) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for entry in Path(folder).iterdir() if os.access(folder, os.R_OK) and os.path.isdir(folder) else ():
        names.setdefault(spelling(entry.name), []).append(entry.name)
    return names
