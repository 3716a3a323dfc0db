"""Reading the files inside zips, tars and parquet shards, and archives inside those. Nothing is unpacked."""

import io
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from lzma import LZMAError
from pathlib import Path
from typing import IO, Any, NamedTuple

from ..errors import InputError, Rejected
from ..imaging.decode import MAX_BYTES
from ..reasons import Reason
from .arrow import parquet_holds_pictures, parquet_records
from .text import WORKBOOKS, decode

TAR, ZIP, PARQUET = "tar", "zip", "parquet"
MAX_NESTING = 3  # archives, one inside another
MAX_FILES = 20_000_000
MAX_INFLATION = 200  # times the archive's own size, once past `_ANY_SIZE`
_ANY_SIZE = 2**30
_IN_MEMORY = 2**28  # bytes of an inner zip, which has to be read from its end
_KINDS = {
    **dict.fromkeys((".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz"), TAR),
    **{".zip": ZIP, ".parquet": PARQUET},
}
_DAMAGED = (tarfile.TarError, zipfile.BadZipFile, zlib.error, LZMAError, EOFError, ValueError)
_LITTER = {
    *("__MACOSX", "Thumbs.db", "desktop.ini", "$RECYCLE.BIN", "System Volume Information"),
    *("lost+found", "@eaDir", "#recycle"),
}
_UTF_8, _ENCRYPTED = 0x800, 0x1  # a zip's flags

Parts = tuple[str, ...]


class Member(NamedTuple):
    within: Parts  # the path of the inner archive that holds it, if one does
    parts: Parts
    read: Callable[[], bytes | Rejected]  # only until the next member is asked for

    @property
    def name(self) -> str:
        return "/".join(self.parts)


def kind_named(name: str) -> str | None:
    return next((kind for suffix, kind in _KINDS.items() if name.lower().endswith(suffix)), None)


def stem(name: str) -> str:
    """Return a file's name less its extension, `.tar.gz` counting as one."""
    suffix = next((suffix for suffix in _KINDS if name.lower().endswith(suffix)), Path(name).suffix)
    return name[: len(name) - len(suffix)]


def archive_kind(path: Path) -> str | None:
    """Return the kind by the file's name, or by its start: the Hugging Face cache keeps files under their hashes."""
    if not path.is_file() or path.suffix.lower() in WORKBOOKS:
        return None
    if kind := kind_named(path.name):
        return kind
    with path.open("rb") as file:
        start = file.read(262)
    kind = ZIP if start.startswith(b"PK\3\4") and zipfile.is_zipfile(path) else None
    is_tar = start.endswith(b"ustar") or (start.startswith(b"\x1f\x8b") and tarfile.is_tarfile(path))
    return TAR if is_tar else PARQUET if start.startswith(b"PAR1\x15") else kind


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name in _LITTER


def members(path: Path) -> Iterator[Member]:
    """Yield every file that is not hidden, in the archive's order."""

    def checked(read: Callable[[], Any]) -> Any:
        try:
            return read()
        except NotImplementedError as error:
            raise InputError(f"{path} is packed in a way that cannot be read ({error}). Unpack it first.") from error
        except (*_DAMAGED, OSError) as error:
            if getattr(error, "errno", None):  # the disk's fault, not the archive's
                raise
            raise InputError(f"{path} is damaged or cut short ({error}). Download it again.") from error

    with path.open("rb") as file:
        kind = archive_kind(path)
        found = _in_parquet(path) if kind == PARQUET else _Reader(path).members(file, kind, (), depth=1)
        while member := checked(partial(next, found, None)):
            if member.parts and not any(map(is_hidden, member.parts)):
                yield member._replace(read=partial(checked, member.read))


class _WholeHeader(tarfile.TarInfo):
    """tarfile itself takes an archive that stops inside or before a header for a finished one."""

    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError(str(error)) from error


class _Reader:
    """Reads an archive and those inside it, only ever forwards, and holds them together to the limits."""

    def __init__(self, path: Path) -> None:
        self._path, self._files_left = path, MAX_FILES
        self._bytes_left = max(MAX_INFLATION * path.stat().st_size, _ANY_SIZE)

    def members(self, file: IO[bytes], kind: str | None, within: Parts, depth: int) -> Iterator[Member]:
        if depth > MAX_NESTING:
            raise InputError(f"{self._path} nests archives more than {MAX_NESTING} deep. Unpack it first.")
        is_packed = bool(within) and not within[-1].lower().endswith(".tar")
        for name, size, opened in (
            self._in_zip(file) if kind == ZIP else _in_tar(file, "r|*" if is_packed else "r:" if within else "r:*")
        ):
            self._count(size)
            parts = tuple(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", ".."))
            if (inner := kind_named(name)) in (TAR, ZIP) and not any(map(is_hidden, parts)):
                source = io.BytesIO(opened().read()) if inner == ZIP and size <= _IN_MEMORY else opened()
                yield from self.members(source, inner, (*within, *parts), depth + 1)
            else:
                yield Member(within, parts, partial(_read, opened, size))

    def _count(self, size: int) -> None:
        self._files_left, self._bytes_left = self._files_left - 1, self._bytes_left - size
        if self._files_left < 0:
            raise InputError(f"{self._path} holds more than {MAX_FILES:,} files. Split it.")
        if self._bytes_left < 0:
            raise InputError(f"{self._path} would unpack to over {MAX_INFLATION} times its size, as a zip bomb does.")

    def _in_zip(self, file: IO[bytes]) -> Iterator[tuple[str, int, Callable[[], IO[bytes]]]]:
        with zipfile.ZipFile(file) as archive:
            entries = [entry for entry in archive.infolist() if not entry.is_dir()]
            if any(entry.flag_bits & _ENCRYPTED for entry in entries):
                raise InputError(f"{self._path} needs a password. Unpack it first.")
            # A name without the flag is in its maker's own encoding, which all such names together give away.
            unsaid = [entry.filename for entry in entries if not (entry.flag_bits & _UTF_8 or entry.filename.isascii())]
            decoded = decode("\n".join(unsaid).encode("cp437", errors="replace")) if unsaid else ""
            meant = dict(zip(unsaid, decoded.split("\n"), strict=False)) if decoded else {}
            for entry in entries:
                yield meant.get(entry.filename, entry.filename), entry.file_size, partial(archive.open, entry)


def _in_tar(file: IO[bytes], mode: Any) -> Iterator[tuple[str, int, Callable[[], Any]]]:
    with tarfile.open(fileobj=file, mode=mode, tarinfo=_WholeHeader, errors="replace") as tar:
        while entry := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # or it remembers a million headers
            if entry.isfile():
                yield entry.name, entry.size, partial(tar.extractfile, entry)
            elif not entry.isdir():
                yield entry.name, 0, lambda: None


def _read(opened: Callable[[], IO[bytes] | None], size: int) -> bytes | Rejected:
    if size > MAX_BYTES:
        return Rejected(Reason.TOO_LARGE, f"over {MAX_BYTES:,} bytes")
    file = opened()
    return Rejected(Reason.UNREADABLE, "a link inside an archive") if file is None else file.read(size)


def _in_parquet(path: Path) -> Iterator[Member]:
    records = parquet_records(path, with_pictures=True) if parquet_holds_pictures(path) else iter(())
    for row, (cell, *_) in enumerate(record.values() for record in records):
        name, data = (cell.get("path"), cell["bytes"]) if isinstance(cell, dict) else (None, cell)
        if data:
            yield Member((), (name or f"row-{row}.jpg",), partial(bytes, data))
