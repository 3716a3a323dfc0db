"""Pictures that the user already has: category folders, or a table of paths and URLs."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..errors import InputError
from ..imaging.decode import looks_like_picture
from ..records import Candidate
from .tables import Row, category_name, parse_table, read_table, read_text

ORIGIN_COLUMNS = ("path", "url")
_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.I)


def is_url(origin: str) -> bool:
    return _URL.match(origin) is not None


def as_paths(given: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> list[Path]:
    return [Path(path).expanduser() for path in ([given] if isinstance(given, str | os.PathLike) else given)]


def holds_pictures(path: Path) -> bool:
    """Whether this is something to import, not a name or a list of names to crawl."""
    if not os.path.isfile(path):
        return os.path.isdir(path)
    rows = parse_table(read_text(path), path)
    return bool(rows and rows[0].cells.keys() & ORIGIN_COLUMNS)


def walk_pictures(folder: Path, *, skip: Path) -> Iterator[Path]:
    """Every picture under `folder` in a fixed order, less hidden files and the folder `skip`."""
    visited = {skip.resolve()}
    for directory, subfolders, names in os.walk(folder, followlinks=True):
        if (real := Path(directory).resolve()) in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__MACOSX")))
        paths = (Path(directory, name) for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if path.is_file() and looks_like_picture(path))


def read_folder(folder: Path, *, skip: Path, need_category: bool) -> tuple[list[Candidate], list[Path]]:
    """Candidates named by their top subfolder, and the loose pictures that have none.

    A folder with no subfolders of pictures is one category.
    """
    root = folder.resolve()
    pictures = list(walk_pictures(root, skip=skip))
    if not pictures:
        raise InputError(f"There are no pictures under {folder}.")
    if undecodable := [path for path in pictures if not _is_text(str(path))]:
        raise InputError(f"The file name {str(undecodable[0])!a} is not valid text. Rename it.")
    filed = [(path.relative_to(root).parts[0], path) for path in pictures if path.parent != root]
    loose = [path for path in pictures if path.parent == root]
    if not filed or not need_category:
        filed, loose = filed + [(root.name, path) for path in loose], []
    return [Candidate(category_name(name, str(path)), str(path), "folder") for name, path in filed], loose


def read_listing(table: Path) -> tuple[list[Candidate], dict[str, str]]:
    """Candidates and category descriptions from a table. No other column is read."""
    rows = read_table(table, ORIGIN_COLUMNS)
    candidates = [
        Candidate(
            row.category,
            row_origin(row),
            "table",
            page_url=row.get("page_url"),
            license=row.get("license"),
            author=row.get("author"),
        )
        for row in rows
    ]
    return candidates, {row.category: text for row in rows if (text := row.words("description"))}


def row_origin(row: Row) -> str:
    """A row's URL, or its path made absolute from the table's own folder."""
    text = row.get("path") or row.get("url")
    if text is None:
        raise InputError(f"{row.place}: neither a path nor a URL is given.")
    if is_url(text):
        return text
    written = Path(os.path.expanduser(text.replace("\\", "/")))
    path = row.file.parent / written
    return str(path.parent.resolve() / path.name)


def _is_text(name: str) -> bool:
    return not re.search("[\ud800-\udfff]", name)
