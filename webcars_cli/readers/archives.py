"""Reading the files inside tars, tars of tars, zips and parquet shards, without unpacking them."""

import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from ..errors import InputError
from ..imaging.decode import MAX_BYTES

TARS = (".tar", ".tar.gz", ".tgz")
_DAMAGED = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, ValueError)  # pyarrow's are ValueErrors


class Member(NamedTuple):
    name: str
    read: Callable[[], bytes]  # only until the next member is asked for


def is_archive(name: str) -> bool:
    return name.lower().endswith((*TARS, ".zip", ".parquet"))


def members(path: Path) -> Iterator[Member]:
    """Yield every file that is not hidden or too large, in the archive's order."""

    def checked(read: Callable[[], Any]) -> Any:
        try:
            return read()
        except _DAMAGED as error:
            raise InputError(f"{path} is damaged or cut short ({error}). Download it again.") from error

    found = {".zip": _in_zip, ".parquet": _in_parquet}.get(path.suffix.lower(), _in_tar_file)(path)
    while member := checked(partial(next, found, None)):
        if not PurePosixPath(member.name).name.startswith("."):
            yield Member(member.name.removeprefix("./"), partial(checked, member.read))


def _in_tar_file(path: Path) -> Iterator[Member]:
    with tarfile.open(path) as tar:
        yield from _in_tar(tar, nested=False)


def _in_tar(tar: tarfile.TarFile, *, nested: bool) -> Iterator[Member]:
    while entry := tar.next():
        tar.members.clear()  # type: ignore[attr-defined]  # or it remembers a million headers
        if not entry.isfile() or (file := tar.extractfile(entry)) is None:
            continue
        if entry.name.lower().endswith(TARS) and not nested:
            with tarfile.open(fileobj=file) as inner:
                yield from _in_tar(inner, nested=True)
        elif entry.size <= MAX_BYTES:
            yield Member(entry.name, file.read)
    # tarfile takes a file that stops inside a header for a finished one.
    tar.fileobj.seek(tar.offset)
    if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise EOFError("no end-of-archive mark")


def _in_zip(path: Path) -> Iterator[Member]:
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            if not entry.is_dir() and entry.file_size <= MAX_BYTES:
                yield Member(entry.filename, partial(archive.read, entry))


def _in_parquet(path: Path) -> Iterator[Member]:
    """Yield the first column of images: Hugging Face's bytes and path, or plain bytes."""
    import pyarrow as pa
    from pyarrow import parquet

    def holds_bytes(kind: Any) -> bool:
        return kind in (pa.binary(), pa.large_binary()) or (pa.types.is_struct(kind) and "bytes" in kind.names)

    with parquet.ParquetFile(path) as file:
        columns = [column.name for column in file.schema_arrow if holds_bytes(column.type)][:1]
        batches = file.iter_batches(64, columns=columns, use_threads=False) if columns else ()
        for row, cell in enumerate(cell for batch in batches for cell in batch[0].to_pylist()):
            name, data = (cell.get("path"), cell["bytes"]) if isinstance(cell, dict) else (None, cell)
            if data:
                yield Member(name or f"row-{row}.jpg", partial(bytes, data))
