"""Folder names for categories."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

_UNSAFE = re.compile(r'[<>:"/\\|?*]|^[. ]+|[. ]+$|^[-=+@]')
_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d|manifest\.csv|attribution\.csv|readme\.md)(\.|$)", re.I)
_LONGEST = 120  # bytes


def folder_names(categories: Iterable[str]) -> dict[str, str]:
    """Return a folder for each category that is valid and distinct on every common file system."""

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
