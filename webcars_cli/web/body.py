"""Reading a reply's body within a cap."""

import asyncio
import gzip
import io
import zlib
from contextlib import AsyncExitStack

import httpx

from ..errors import Rejected
from ..reasons import Reason

LARGE = 4 * 2**20  # bytes; only a few bodies may grow past this at once, so that memory stays flat


async def read_body(response: httpx.Response, max_bytes: int, large_slots: asyncio.Semaphore) -> bytes:
    """Inflate only after reading: a client would turn one small gzip chunk into a huge one."""
    if int(response.headers.get("content-length", 0)) > max_bytes:
        raise _too_large(max_bytes)
    assert isinstance(response.stream, httpx.AsyncByteStream)
    raw = io.BytesIO()
    async with AsyncExitStack() as held:
        async for chunk in response.stream:
            if raw.tell() <= LARGE < raw.tell() + len(chunk):
                await held.enter_async_context(large_slots)
            raw.write(chunk)
            if raw.tell() > max_bytes:
                raw.close()  # the error's traceback would keep it
                raise _too_large(max_bytes)
    if response.headers.get("content-encoding", "").lower() != "gzip":
        return raw.getvalue()
    raw.seek(0)
    return _inflated(raw, max_bytes)


def _inflated(raw: io.BytesIO, max_bytes: int) -> bytes:
    try:
        with gzip.GzipFile(fileobj=raw) as file:
            if file.seek(max_bytes + 1) > max_bytes:
                raise _too_large(max_bytes)
            file.seek(0)
            return file.read()
    except (OSError, EOFError, zlib.error) as error:
        raise Rejected(Reason.CORRUPT, str(error)) from error


def _too_large(max_bytes: int) -> Rejected:
    return Rejected(Reason.TOO_LARGE, f"over {max_bytes:,} bytes")
