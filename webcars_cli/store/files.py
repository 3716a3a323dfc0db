"""Pictures stored under their hash."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ..atomic import atomic_path
from ..errors import Rejected, WorkspaceError
from ..records import PictureInfo

Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class StoredImage:
    sha256: str
    path: str  # relative to the workspace
    info: PictureInfo


def read_stored(root: Path, read: Callable[[Path], Result], relative: str) -> Result:
    """Apply `read` to a stored picture, which decoded when it was stored."""
    try:
        return read(root / relative)
    except Rejected as error:
        raise WorkspaceError(
            f"The stored picture {root / relative} is damaged or gone. Restore it, or import it again."
        ) from error


def store_image(root: Path, data: bytes, info: PictureInfo) -> StoredImage:
    sha256 = hashlib.sha256(data).hexdigest()
    relative = f"images/{sha256[:2]}/{sha256}.{info.extension}"
    path = root / relative
    if not path.exists() or path.stat().st_size != len(data):
        with atomic_path(path) as partial:
            partial.write_bytes(data)
    return StoredImage(sha256, relative, info)


def count_files(root: Path) -> int:
    return sum(len(names) for _, _, names in os.walk(root / "images"))
