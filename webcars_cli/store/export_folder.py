"""A folder that webcars fills and may later replace, and safe names inside it."""

import hashlib
import json
import re
import shutil
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError

INVENTORY = ".webcars-export.json"

_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}  # left by merely looking at a folder
_UNSAFE = re.compile(r'[<>:"/\\|?*]|^[. ]+|[. ]+$|^[-=+@]')
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d|manifest\.csv)(\.|$)", re.I)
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


def refuse_foreign_files(folder: Path) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. --out takes a new or empty folder.")
    try:
        ours = {INVENTORY, *json.loads((folder / INVENTORY).read_bytes())}
    except (FileNotFoundError, ValueError):
        ours = set()
    if foreign := next((name for name in _contents(folder) if name not in ours), None):
        raise InputError(
            f"{folder} holds files that webcars did not export, such as {foreign}. "
            "Nothing was touched. Give --out a new or empty folder."
        )


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    """Yield a staging folder that takes the place of `folder` once it is whole."""
    refuse_foreign_files(folder)
    staging, retired = (folder.with_name(f".{folder.name}.webcars-{state}") for state in ("new", "old"))
    for left_by_a_kill in (staging, retired):
        shutil.rmtree(left_by_a_kill, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        yield staging
        (staging / INVENTORY).write_text(json.dumps(list(_contents(staging))))
        if folder.exists():
            refuse_foreign_files(folder)
            folder.rename(retired)
        staging.rename(folder)
    finally:
        for temporary in (staging, retired):
            shutil.rmtree(temporary, ignore_errors=True)


def _contents(folder: Path) -> Iterator[str]:
    for path in folder.rglob("*"):
        if path.name not in _LITTER:
            yield unicodedata.normalize("NFC", path.relative_to(folder).as_posix())
