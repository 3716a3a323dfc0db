"""A folder that webcars fills and may later replace, without losing what the user changed or put there."""

import json
import os
import shutil
import unicodedata
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any

from ..disk import writing_in
from ..errors import InputError
from ..store.files import bytes_with_hash
from ..store.workspace import Location, workspace_root

DATA_SET = "data set"

# By name, a file's size, time and checksum when it was written, and an image's hash in the store.
# None for a folder, and throughout format 1.
Inventory = dict[str, list[Any] | None]

_IMAGES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".ppm", ".pgm")  # as ImageFolder reads
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}  # left by merely looking at a folder


@dataclass(frozen=True)
class Changes:
    """What has happened in a folder since it was written, by name within it."""

    written: Inventory = field(default_factory=dict)
    edited: Sequence[str] = ()
    gone: dict[str, str | None] = field(default_factory=dict)  # each file's new name, if it was moved or renamed
    added: Sequence[str] = ()

    @property
    def intruders(self) -> list[str]:
        """Return the added images that a data loader would take for ours."""
        depth = next((name.count("/") for name in self.written if name.lower().endswith(_IMAGES)), None)
        return [name for name in self.added if name.count("/") == depth and name.lower().endswith(_IMAGES)]

    def sha256(self, name: str) -> str:
        """Return the stored image that a file was written from. Earlier exports named every file by it."""
        about = self.written.get(name) or []
        return about[3] if len(about) > 3 else PurePosixPath(name).stem

    def category_folder(self, name: str) -> str | None:
        """Return the name of the folder that an image is in, unless that is a split of a CSV export."""
        folder = PurePosixPath(name).parent
        return None if f"{folder}/metadata.csv" in self.written else folder.name


@dataclass(frozen=True)
class Staging:
    root: Path
    images: dict[str, tuple[int, str]] = field(default_factory=dict)  # by name, each one's checksum and stored hash
    carried_over: list[str] = field(default_factory=list)  # afterwards, where the user's own files are


def output_folder(workspace: Location, out: Location | None, usual: str) -> Path:
    folder = (Path(out).expanduser() if out else workspace_root(workspace) / usual).resolve()
    if Path.cwd().resolve().is_relative_to(folder) or workspace_root(workspace).is_relative_to(folder):
        raise InputError(
            "The output replaces its folder, so that cannot be or hold the current one or the workspace. "
            "Run this from outside it, or give another --out."
        )
    return folder


def output_token(folder: Path) -> int | None:
    """Return a number that differs for each export, or None if the folder holds none or has been emptied."""
    if not ((inventory := _inventory_file(folder, DATA_SET)).is_file() and any(folder.glob("[!.]*"))):
        return None
    with inventory.open("rb") as file:
        return zlib.crc32(file.read(4096))  # it starts with the times of some files


def refuse_foreign_folder(folder: Path, kind: str = DATA_SET) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. --out takes a new or empty folder.")
    if not _inventory_file(folder, kind).is_file() and (foreign := next(_entries(folder), None)):
        raise InputError(
            f"{folder} holds files that webcars did not export as a {kind}, such as {foreign[0]}. "
            "Nothing was touched. Give --out a new or empty folder."
        )


def refuse_edited(folder: Path, changes: Changes) -> None:
    if changes.edited:
        raise InputError(f"{folder / changes.edited[0]} was edited. Move or delete it, or give another --out.")


def changes_in(folder: Path, kind: str = DATA_SET) -> Changes:
    refuse_foreign_folder(folder, kind)
    if not (file := _inventory_file(folder, kind)).is_file():
        return Changes()
    try:
        listed = json.loads(file.read_bytes())
    except ValueError as error:
        raise InputError(f"{file} is damaged, so your files cannot be told from ours. Give another --out.") from error
    written: Inventory = listed if isinstance(listed, dict) else dict.fromkeys(listed)
    unseen = dict(written)
    written_at, edited, added = file.stat().st_mtime_ns, [], {}
    for name, entry in _entries(folder):
        if name in unseen:
            if _is_edited(entry, unseen.pop(name), written_at):
                edited.append(name)
        elif name != file.name and not (entry.is_dir(follow_symlinks=False) and any(Path(entry).iterdir())):
            added[Path(entry).relative_to(folder).as_posix()] = entry
    gone: dict[str, str | None] = dict.fromkeys(unseen if len(unseen) < len(listed) else ())  # or it was cleared out
    # Known by their content, or in format 1 by their names.
    lost = {(about[0], about[2]) if (about := unseen[name]) else name.rpartition("/")[2]: name for name in gone}
    for name, entry in list(added.items()) if lost else ():
        is_image = entry.is_file() and name.lower().endswith(_IMAGES)
        if is_image and (old := lost.get((entry.stat().st_size, _checksum(entry))) or lost.get(entry.name)):
            gone[old] = name
            del added[name]
    return Changes(written, edited, gone, sorted(added))


@contextmanager
def replacing(folder: Path, check: Callable[[Changes], None], kind: str = DATA_SET) -> Iterator[Staging]:
    """Yield a staging folder that takes the place of `folder` once it is whole. `check` raises to keep the old one.

    Files that the user added are carried over.
    """
    staging, retired = Staging(_beside(folder, "new")), _beside(folder, "old")
    with writing_in(folder.parent):
        shutil.rmtree(staging.root, ignore_errors=True)  # these two are left by a kill
        if retired.exists() and folder.exists():
            _dispose_of(retired, folder, kind)
        elif retired.exists():
            retired.rename(folder)
        check(changes_in(folder, kind))
        staging.root.mkdir(parents=True)
        try:
            yield staging
            _inventory_file(staging.root, kind).write_text(json.dumps(_take_inventory(staging)))
            if folder.exists():
                check(changes_in(folder, kind))
                folder.rename(retired)
            staging.root.rename(folder)
        finally:
            shutil.rmtree(staging.root, ignore_errors=True)
        if retired.exists():
            staging.carried_over.extend(_dispose_of(retired, folder, kind))


def _dispose_of(retired: Path, folder: Path, kind: str) -> list[str]:
    """Move the user's files to the new folder, delete the rest, and return their new names."""
    changes, carried = changes_in(retired, kind), []
    intruders = set(changes.intruders)
    for name in changes.added:
        homes = (home for home in PurePosixPath(name).parents if str(home) in changes.written)
        is_homeless = not all((folder / home).is_dir() for home in homes)
        place = name.replace("/", "-") if is_homeless or name in intruders else name
        free = next(found for n in count() if not os.path.lexists(folder / (found := f"{place}.{n}" if n else place)))
        (folder / free).parent.mkdir(parents=True, exist_ok=True)
        (retired / name).rename(folder / free)
        carried.append(free)
    # Renamed first: half deleted, it could no longer tell our files from the user's.
    shutil.rmtree(retired.rename(_beside(folder, "new")), ignore_errors=True)
    return carried


def _take_inventory(staging: Staging) -> Inventory:
    inventory: Inventory = {}
    for name, entry in _entries(staging.root):
        if entry.is_dir():
            inventory[name] = None
        else:
            status = entry.stat()
            inventory[name] = [status.st_size, status.st_mtime_ns, *(staging.images.get(name) or [_checksum(entry)])]
    return inventory


def _is_edited(entry: os.DirEntry[str], written: list[Any] | None, listed_at: int) -> bool:
    if entry.is_dir():
        return written is not None
    status = entry.stat(follow_symlinks=False)
    if written is None:
        return status.st_mtime_ns > listed_at and bytes_with_hash(entry.path, entry.name.partition(".")[0]) is None
    size, time, checksum, *_ = written
    return status.st_size != size or (status.st_mtime_ns != time and _checksum(entry) != checksum)


def _checksum(entry: os.DirEntry[str]) -> int:
    checksum = 0
    with Path(entry).open("rb") as file:
        while block := file.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _entries(folder: Path | str, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield each file and folder under `folder`, with its name from there."""
    if not os.path.isdir(folder):
        return
    with os.scandir(folder) as found:
        entries = [entry for entry in found if entry.name not in _LITTER]
    for entry in entries:
        yield (name := prefix + unicodedata.normalize("NFC", entry.name)), entry
        if entry.is_dir(follow_symlinks=False):
            yield from _entries(entry.path, f"{name}/")


def _beside(folder: Path, state: str) -> Path:
    return folder.with_name(f".{folder.name}.webcars-{state}")


def _inventory_file(folder: Path, kind: str) -> Path:
    return folder / (".webcars-export.json" if kind == DATA_SET else f".webcars-{kind}.json")
