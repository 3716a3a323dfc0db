"""Names for an export's folders and files."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

_UNSAFE = re.compile(r'[<>:"/\\|?*]|^[. ]+|[. ]+$|^[-=+@]')
_UNSAFE_IN_FILE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|^$')
_UNSAFE_IN_CELL = re.compile(_UNSAFE_IN_FILE.pattern + "|^[-=+@]")
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d|manifest\.csv|attribution\.csv|readme\.md)(\.|$)", re.I)
_LONGEST, _LONGEST_STEM = 120, 230  # bytes


def folder_names(categories: Iterable[str]) -> dict[str, str]:
    """Return a folder for each category that is valid and distinct on every common file system."""
    names = list(categories)
    uses = Counter(map(_folded, names))
    folders = {}
    for name in names:
        safe = _safe(name, _UNSAFE, _LONGEST)
        is_own = safe == name and uses[_folded(name)] == 1
        folders[name] = name if is_own else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return folders


def file_names(wanted: Sequence[tuple[str, str, str]], *, for_cells: bool) -> list[str]:
    """Return a name for each (stem, suffix, sha256) of one folder. Only one that is unsafe or shared is changed.

    Names `for_cells` of a table must not start as a formula does either.
    """
    uses, names = Counter(_folded(stem + suffix) for stem, suffix, _ in wanted), []
    for stem, suffix, sha256 in wanted:
        safe = _safe(stem, _UNSAFE_IN_CELL if for_cells else _UNSAFE_IN_FILE, _LONGEST_STEM)
        names.append(
            stem + suffix if safe == stem and uses[_folded(stem + suffix)] == 1 else f"{safe}-{sha256[:12]}{suffix}"
        )
    return names


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _safe(name: str, unsafe: re.Pattern[str], longest: int) -> str:
    safe = unsafe.sub("_", name.encode()[:longest].decode(errors="ignore"))
    return f"_{safe}" if _RESERVED.match(safe) else safe
