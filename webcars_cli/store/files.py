"""Files that are whole or absent, and pictures stored under their hash."""

import hashlib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..records import PictureInfo


@dataclass(frozen=True, slots=True)
class StoredImage:
    sha256: str
    path: str  # relative to the workspace
    info: PictureInfo


@contextmanager
def atomic_path(final: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the name `final` once the block has written it."""
    final.parent.mkdir(parents=True, exist_ok=True)
    partial = final.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)


def store_image(root: Path, data: bytes, info: PictureInfo) -> StoredImage:
    sha256 = hashlib.sha256(data).hexdigest()
    relative = f"images/{sha256[:2]}/{sha256}.{info.extension}"
    path = root / relative
    if not path.exists() or path.stat().st_size != len(data):
        with atomic_path(path) as partial:
            partial.write_bytes(data)
    return StoredImage(sha256, relative, info)
