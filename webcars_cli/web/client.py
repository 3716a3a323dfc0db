"""One HTTP client for searches and downloads: named, paced, retried, and bounded in time and size."""

import gzip
import io
import random
import zlib
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import anyio
import httpx
from anyio.from_thread import BlockingPortal, start_blocking_portal

from .. import __version__
from ..errors import Rejected
from ..settings import WebSettings
from .addresses import PublicOnlyBackend, refuse_private_literal
from .pacing import Lane, Pace, download_pace, retry_after

AGENT = "webcars"
DEADLINE = 60.0  # seconds for one whole reply
ATTEMPTS = 4
FIRST_BACKOFF = 0.5
MAX_REDIRECTS = 8
MAX_TEXT_BYTES = 16 * 2**20
CONNECTIONS = 32  # httpcore slows down quadratically in larger pools

HopCheck = Callable[[httpx.URL], Awaitable[None]]


@dataclass(frozen=True)
class Reply:
    status: int
    headers: httpx.Headers
    body: bytes
    redirect: httpx.URL | None


class WebClient:
    """Runs on an event loop in its own thread, so callers stay synchronous, in notebooks too."""

    def __init__(self, http: httpx.AsyncClient, portal: BlockingPortal, *, allow_private: bool) -> None:
        self.portal = portal
        self._http = http
        self._allow_private = allow_private
        self._lanes: dict[Pace, Lane] = {}

    def ask(self, url: httpx.URL, pace: Pace) -> Reply:
        """Call a search API and wait for its reply."""
        return self.portal.call(partial(self.get, url, pace=pace))

    async def get(
        self,
        url: httpx.URL,
        *,
        max_bytes: int = MAX_TEXT_BYTES,
        pace: Pace | None = None,
        check_hop: HopCheck | None = None,
    ) -> Reply:
        """Follow redirects by hand: httpx would read their bodies whole and check nothing."""
        for _ in range(MAX_REDIRECTS + 1):
            if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 2**16:
                raise Rejected("bad-url", "not an http or https address")
            if not self._allow_private:
                refuse_private_literal(url.host)
            if check_hop:
                await check_hop(url)
            reply = await self._get_with_retries(url, max_bytes, pace or download_pace(url.host))
            if reply.redirect is None:
                return reply
            url = reply.redirect
        raise Rejected("redirect-loop")

    async def _get_with_retries(self, url: httpx.URL, max_bytes: int, pace: Pace) -> Reply:
        if pace not in self._lanes:
            self._lanes[pace] = Lane(pace)
        lane = self._lanes[pace]
        for attempt in range(ATTEMPTS):
            backoff = FIRST_BACKOFF * 2**attempt * random.uniform(0.75, 1.25)
            try:
                async with lane.turn():
                    reply = await self._get_once(url, max_bytes)
            except httpx.TransportError as error:
                failure = Rejected("unreachable", str(error) or type(error).__name__, retryable=True)
            else:
                lane.charge(len(reply.body))
                asked_wait = retry_after(reply.headers.get("retry-after"))
                # MediaWiki sheds load with an error inside a 200 that carries Retry-After.
                shed = asked_wait is not None and "mediawiki-api-error" in reply.headers
                if reply.status == 429 or shed or (reply.status == 503 and asked_wait is not None):
                    lane.pause(backoff if asked_wait is None else asked_wait)
                    failure = Rejected("rate-limited", f"HTTP {reply.status}", retryable=True)
                elif reply.status >= 500:
                    failure = Rejected("server-error", f"HTTP {reply.status}", retryable=True)
                else:
                    return reply
            if attempt < ATTEMPTS - 1:
                await anyio.sleep(backoff)
        raise failure

    async def _get_once(self, url: httpx.URL, max_bytes: int) -> Reply:
        try:
            with anyio.fail_after(DEADLINE):
                async with self._http.stream("GET", url) as response:
                    body = await _read_body(response, max_bytes) if response.is_success else b""
        except TimeoutError as error:
            raise Rejected("timeout", f"over {DEADLINE:.0f} s", retryable=True) from error
        except (httpx.InvalidURL, UnicodeError) as error:
            raise Rejected("bad-url", str(error)) from error
        redirect = response.next_request.url if response.next_request else None
        return Reply(response.status_code, response.headers, body, redirect)


@contextmanager
def open_client(settings: WebSettings) -> Iterator[WebClient]:
    http = httpx.AsyncClient(
        headers={
            "User-Agent": f"{AGENT}/{__version__} ({settings.contact}) httpx/{httpx.__version__}",
            "Accept-Encoding": "gzip",
        },
        timeout=httpx.Timeout(None, connect=10),
        limits=httpx.Limits(max_connections=CONNECTIONS, max_keepalive_connections=CONNECTIONS),
        mounts={"all://127.0.0.1": None, "all://localhost": None},  # a proxy's loopback is not ours
    )
    if not settings.allow_private:
        # httpx has no argument for this, and a transport of our own would turn off the user's proxy.
        http._transport._pool._network_backend = PublicOnlyBackend()  # type: ignore[attr-defined]
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(http):
        yield WebClient(http, portal, allow_private=settings.allow_private)


async def _read_body(response: httpx.Response, max_bytes: int) -> bytes:
    """Inflate only after reading: httpx would turn one small gzip chunk into a huge one."""
    too_large = Rejected("too-large", f"over {max_bytes:,} bytes")
    if int(response.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    raw = bytearray()
    async for chunk in response.aiter_raw():
        raw += chunk
        if len(raw) > max_bytes:
            raise too_large
    if response.headers.get("content-encoding", "").lower() != "gzip":
        return bytes(raw)
    try:
        body = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(max_bytes + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Rejected("corrupt", str(error)) from error
    if len(body) > max_bytes:
        raise too_large
    return body
