"""What a site allows: robots.txt (RFC 9309) and the X-Robots-Tag header."""

import asyncio
from collections import OrderedDict

import httpx
from protego import Protego

from ..errors import Rejected
from ..reasons import Reason
from .client import AGENT, WebClient

OPT_OUTS = {"noai", "noimageai", "noindex", "noimageindex", "none"}
_SITES_KEPT = 2000
_READ_BYTES = 512 * 2**10  # as RFC 9309 allows
_DIRECTIVES_WITH_VALUES = {"max-snippet", "max-image-preview", "max-video-preview", "unavailable_after"}


class Robots:
    """Asks each site for its robots.txt once, and keeps the rules of those used last."""

    def __init__(self, client: WebClient) -> None:
        self._client = client
        self._rules: OrderedDict[tuple[str, bytes], asyncio.Task[Protego | Rejected]] = OrderedDict()

    async def check(self, url: httpx.URL) -> None:
        site = url.scheme, url.netloc
        if site not in self._rules:
            self._rules[site] = asyncio.create_task(self._fetch(url.join("/robots.txt")))
        self._rules.move_to_end(site)
        if len(self._rules) > _SITES_KEPT:
            self._rules.popitem(last=False)
        rules = await self._rules[site]
        if isinstance(rules, Rejected):
            raise rules.with_traceback(None)
        if not rules.can_fetch(str(url), AGENT):
            raise Rejected(Reason.ROBOTS, "disallowed by robots.txt")

    async def _fetch(self, address: httpx.URL) -> Protego | Rejected:
        try:
            body = (await self._client.get(address)).body
        except Rejected as failure:
            if failure.retryable:
                return failure  # rules that cannot be read forbid everything, for now
            body = b""
        return Protego.parse(body[:_READ_BYTES].decode("utf-8-sig", errors="replace"))


def opts_out(headers: httpx.Headers) -> bool:
    for value in headers.get_list("x-robots-tag"):
        for_us = True
        for directive in value.lower().split(","):
            prefix, colon, rest = (part.strip() for part in directive.partition(":"))
            if colon and " " not in prefix and prefix not in _DIRECTIVES_WITH_VALUES:
                for_us = prefix in (AGENT, "*")
            if for_us and (rest if colon and prefix in (AGENT, "*") else directive.strip()) in OPT_OUTS:
                return True
    return False
