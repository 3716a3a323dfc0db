"""The cache folder, files that are whole or absent, and failures that name the folder and the remedy."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from .errors import DiskError

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FORBIDDEN = (errno.EROFS, errno.EACCES, errno.EPERM, errno.ENOTDIR, errno.EEXIST)


def cache_folder() -> Path:
    """Return the folder for what all of a user's workspaces share, and can be made again."""
    return Path(os.environ.get("WEBCARS_CACHE") or platformdirs.user_cache_dir("webcars")).expanduser()


@contextmanager
def atomic_path(final: Path, *, sync: bool = True) -> Iterator[Path]:
    """Yield a temporary path that takes the name `final` once the block has written it.

    Without `sync` a power cut may leave the file short, so its readers must check it.
    """
    partial = final.with_name(f".{uuid.uuid4().hex}.partial")
    with writing_in(final.parent):
        final.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            if sync:
                with partial.open("rb+") as file:
                    os.fsync(file.fileno())
            partial.replace(final)
        except BaseException:
            with suppress(OSError):
                partial.unlink()
            raise


@contextmanager
def writing_in(folder: Path) -> Iterator[None]:
    """Turn a full or read-only disk into a `DiskError` about `folder`."""
    try:
        yield
    except OSError as error:
        if isinstance(error, DiskError) or error.errno not in _FULL + _FORBIDDEN:
            raise
        raise disk_error(folder, error.errno, error.strerror or "") from error


def disk_error(folder: Path, code: int, cause: str) -> DiskError:
    remedy = "Free some space there" if code in _FULL else "Make it a folder that you may write to"
    if folder.is_relative_to(cache_folder()):
        folder, remedy = cache_folder(), f"{remedy}, or set WEBCARS_CACHE to another"
    return DiskError(code, f"Cannot write to {folder} ({cause}). {remedy}. The same command then carries on.")
