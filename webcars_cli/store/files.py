"""Images stored under their hash."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..disk import atomic_path
from ..errors import DamagedError
from ..records import ImageInfo


@dataclass(frozen=True, slots=True)
class StoredImage:
    sha256: str
    path: str  # relative to the workspace
    size: int  # bytes
    info: ImageInfo


def stored_bytes(root: Path, relative: str) -> bytes:
    """Return a stored file's content, checked against the hash that names it."""
    if (data := bytes_with_hash(f"{root}/{relative}", relative.rpartition("/")[2].partition(".")[0])) is None:
        raise DamagedError(f"The stored picture {relative} is damaged or gone. Import or crawl it again.")
    return data


def read_stored[R](root: Path, read: Callable[[bytes], R], relative: str) -> R:
    return read(stored_bytes(root, relative))


def bytes_with_hash(path: str, sha256: str) -> bytes | None:
    """Return the file's content, or None if it is gone or holds something else."""
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - pathlib costs as much as reading a small file
            data = file.readall()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None
    return data if hashlib.sha256(data).hexdigest() == sha256 else None


def file_size(path: str) -> int | None:
    try:
        return os.stat(path).st_size
    except (FileNotFoundError, NotADirectoryError):
        return None


def store_image(root: Path, data: bytes, info: ImageInfo) -> StoredImage:
    sha256 = hashlib.sha256(data).hexdigest()
    relative = f"images/{sha256[:2]}/{sha256}.{info.extension}"
    if bytes_with_hash(f"{root}/{relative}", sha256) is None:
        write_stored(root, relative, data)
    return StoredImage(sha256, relative, len(data), info)


def write_stored(root: Path, relative: str, data: bytes) -> None:
    with atomic_path(root / relative, sync=False) as partial:  # every read checks the hash
        partial.write_bytes(data)
