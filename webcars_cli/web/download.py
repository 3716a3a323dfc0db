"""Downloading many URLs at once, each host at its own pace."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

import anyio
import httpx
from anyio.streams.memory import MemoryObjectSendStream

from ..errors import Rejected
from .client import CONNECTIONS, WebClient
from .pacing import Pace, download_pace
from .robots import Robots, opts_out

Download = tuple[str, bytes | Rejected]

_STATUS_REASONS = {401: "forbidden", 403: "forbidden", 404: "not-found", 410: "not-found"}


class Downloader:
    def __init__(self, client: WebClient, max_bytes: int) -> None:
        self._client = client
        self._max_bytes = max_bytes
        self._robots = Robots(client)

    def download(self, urls: Sequence[str]) -> Iterator[Download]:
        """Yield each URL with its body or its failure, as they finish. A host's URLs start in order."""
        queues: dict[Pace, deque[str]] = defaultdict(deque)
        for url in urls:
            try:
                queues[download_pace(httpx.URL(url).host)].append(url)
            except (httpx.InvalidURL, UnicodeError) as error:
                yield url, Rejected("bad-url", str(error))
        send, receive = anyio.create_memory_object_stream[Download](CONNECTIONS)
        task = self._client.portal.start_task_soon(self._drain, queues, send)
        try:
            while True:
                yield self._client.portal.call(receive.receive)
        except anyio.EndOfStream:
            task.result()
        finally:
            task.cancel()
            receive.close()

    async def _drain(self, queues: dict[Pace, deque[str]], send: MemoryObjectSendStream[Download]) -> None:
        # Every host gets one worker before any gets a second, and a slow host holds only its own.
        most_at_once = max((pace.at_once for pace in queues), default=0)
        shifts = (queue for slot in range(most_at_once) for pace, queue in queues.items() if slot < pace.at_once)

        async def work() -> None:
            for queue in shifts:
                while queue:
                    url = queue.popleft()
                    await send.send((url, await self._fetch(url)))

        async with send, anyio.create_task_group() as workers:
            for _ in range(CONNECTIONS):
                workers.start_soon(work)

    async def _fetch(self, url: str) -> bytes | Rejected:
        try:
            reply = await self._client.get(httpx.URL(url), max_bytes=self._max_bytes, check_hop=self._robots.check)
        except Rejected as failure:
            return failure
        if reply.status != 200:
            reason = _STATUS_REASONS.get(reply.status, "http-error")
            return Rejected(reason, f"HTTP {reply.status}", retryable=reply.status == 408)
        return Rejected("opted-out", "X-Robots-Tag") if opts_out(reply.headers) else reply.body
