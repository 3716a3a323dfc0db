"""A folder that webcars fills and may later replace, and safe names inside it."""

import hashlib
import json
import os
import re
import shutil
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from .workspace import Location, workspace_root

DATA_SET = "data set"

_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}  # left by merely looking at a folder
_UNSAFE = re.compile(r'[<>:"/\\|?*]|^[. ]+|[. ]+$|^[-=+@]')
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d|manifest\.csv|attribution\.csv|readme\.md)(\.|$)", re.I)
_LONGEST = 120  # bytes


def folder_names(categories: Iterable[str]) -> dict[str, str]:
    """A folder for each category that is valid and distinct on every common file system."""

    def folded(name: str) -> str:
        return unicodedata.normalize("NFKC", name).casefold()

    names = list(categories)
    uses = Counter(map(folded, names))
    folders = {}
    for name in names:
        safe = _UNSAFE.sub("_", name.encode()[:_LONGEST].decode(errors="ignore"))
        if _RESERVED.match(safe):
            safe = f"_{safe}"
        if safe != name or uses[folded(name)] > 1:
            safe = f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        folders[name] = safe
    return folders


def output_folder(workspace: Location, out: Location | None, usual: str) -> Path:
    folder = (Path(out).expanduser() if out else workspace_root(workspace) / usual).resolve()
    if folder == Path.cwd().resolve():
        raise InputError("The output replaces its folder, so --out cannot be the current one. Name a subfolder.")
    return folder


def refuse_foreign_files(folder: Path, kind: str = DATA_SET) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. --out takes a new or empty folder.")
    try:
        ours = {_inventory(kind), *json.loads((folder / _inventory(kind)).read_bytes())}
    except (FileNotFoundError, ValueError):
        ours = set()
    if foreign := next((name for name in _contents(folder) if name not in ours), None):
        raise InputError(
            f"{folder} holds files that webcars did not export as a {kind}, such as {foreign}. "
            "Nothing was touched. Give --out a new or empty folder."
        )


@contextmanager
def replacing(folder: Path, kind: str = DATA_SET) -> Iterator[Path]:
    """Yield a staging folder that takes the place of `folder` once it is whole."""
    refuse_foreign_files(folder, kind)
    staging, retired = (folder.with_name(f".{folder.name}.webcars-{state}") for state in ("new", "old"))
    for left_by_a_kill in (staging, retired):
        shutil.rmtree(left_by_a_kill, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        yield staging
        (staging / _inventory(kind)).write_text(json.dumps(list(_contents(staging))))
        if folder.exists():
            refuse_foreign_files(folder, kind)
            folder.rename(retired)
        staging.rename(folder)
    finally:
        for temporary in (staging, retired):
            shutil.rmtree(temporary, ignore_errors=True)


def _inventory(kind: str) -> str:
    return ".webcars-export.json" if kind == DATA_SET else f".webcars-{kind}.json"


def _contents(folder: Path) -> Iterator[str]:
    for directory, subfolders, files in os.walk(folder):
        prefix = "".join(f"{part}/" for part in Path(directory).relative_to(folder).parts)
        yield from (unicodedata.normalize("NFC", prefix + name) for name in subfolders + files if name not in _LITTER)
