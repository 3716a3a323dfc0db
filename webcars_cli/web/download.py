"""Downloading many URLs at once, each host at its own pace."""

import asyncio
from collections.abc import Generator, Sequence
from queue import SimpleQueue

import httpx

from ..errors import Rejected
from ..reasons import Reason
from .client import WebClient
from .robots import Robots, opts_out
from .scheduler import Host, Scheduler

Download = tuple[str, bytes | Rejected]

STRIKES = 8  # URLs in a row that time out or stay throttled, before a host is left for the next run
_STATUS_REASONS = {401: Reason.FORBIDDEN, 403: Reason.FORBIDDEN, 404: Reason.NOT_FOUND, 410: Reason.NOT_FOUND}


class Downloader:
    def __init__(self, client: WebClient, max_bytes: int) -> None:
        self._client = client
        self._max_bytes = max_bytes
        self._robots = Robots(client)

    def download(self, urls: Sequence[str]) -> Generator[list[Download], None, None]:
        """Yield the URLs that have finished since the last time, each with its body or its failure.

        A download keeps its place until the caller comes back for more, so few are ever fetched and not yet saved.
        """
        settings, portal = self._client.settings, self._client.portal
        scheduler = Scheduler(urls, settings)
        finished: SimpleQueue[tuple[Host, Download] | BaseException] = SimpleQueue()
        running: set[asyncio.Task[None]] = set()

        async def fetch(host: Host, url: str) -> None:
            try:
                finished.put((host, (url, await self._fetch_from(host, url))))
            except Exception as error:
                finished.put(error)

        def carry_on(done: list[Host]) -> None:
            for host, url in scheduler.after(done):
                running.add(task := asyncio.create_task(fetch(host, url)))
                task.add_done_callback(running.discard)

        async def stop() -> None:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

        left = len(urls)
        batch: list[tuple[Host, Download]] = []
        try:
            while left:
                portal.call(carry_on, [host for host, _ in batch])
                batch = [_unless_error(finished.get()) for _ in range(max(1, finished.qsize()))]
                left -= len(batch)
                yield [download for _, download in batch]
        finally:
            portal.call(stop)

    async def _fetch_from(self, host: Host, url: str) -> bytes | Rejected:
        if len(host.strikes) >= STRIKES:
            return host.strikes[-1]
        try:
            outcome: bytes | Rejected = await self._fetch(url)
        except Rejected as failure:
            outcome = failure.with_traceback(None)
        if isinstance(outcome, Rejected) and outcome.reason in (Reason.TIMEOUT, Reason.RATE_LIMITED):
            host.strikes.append(outcome)
        else:
            host.strikes.clear()
        return outcome

    async def _fetch(self, url: str) -> bytes:
        try:
            reply = await self._client.get(httpx.URL(url), max_bytes=self._max_bytes, check_hop=self._robots.check)
        except (httpx.InvalidURL, UnicodeError) as error:
            # What follows the colon quotes the URL, perhaps its password.
            raise Rejected(Reason.BAD_URL, str(error).partition(":")[0]) from error
        if reply.status != 200:
            reason = _STATUS_REASONS.get(reply.status, Reason.HTTP_ERROR)
            raise Rejected(reason, f"HTTP {reply.status}", retryable=reply.status == 408)
        if opts_out(reply.headers):
            raise Rejected(Reason.OPTED_OUT, "X-Robots-Tag")
        return reply.body


def _unless_error(item: tuple[Host, Download] | BaseException) -> tuple[Host, Download]:
    if isinstance(item, BaseException):
        raise item
    return item
