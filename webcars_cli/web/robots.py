"""What a site allows: robots.txt (RFC 9309) and the X-Robots-Tag header."""

from collections import defaultdict

import anyio
import httpx
from protego import Protego

from ..errors import Rejected
from .client import AGENT, WebClient

OPT_OUTS = {"noai", "noimageai", "noindex", "noimageindex", "none"}
_DIRECTIVES_WITH_VALUES = {"max-snippet", "max-image-preview", "max-video-preview", "unavailable_after"}


class Robots:
    """Asks each site for its robots.txt once."""

    def __init__(self, client: WebClient) -> None:
        self._client = client
        self._rules: dict[httpx.URL, Protego | Rejected] = {}
        self._locks: dict[httpx.URL, anyio.Lock] = defaultdict(anyio.Lock)

    async def check(self, url: httpx.URL) -> None:
        address = url.join("/robots.txt")
        async with self._locks[address]:
            if address not in self._rules:
                self._rules[address] = await self._fetch(address)
        rules = self._rules[address]
        if isinstance(rules, Rejected):
            raise rules.with_traceback(None)
        if not rules.can_fetch(str(url), AGENT):
            raise Rejected("robots", "disallowed by robots.txt")

    async def _fetch(self, address: httpx.URL) -> Protego | Rejected:
        try:
            body = (await self._client.get(address)).body
        except Rejected as failure:
            if failure.retryable:
                return failure  # rules that cannot be read forbid everything, for now
            body = b""
        return Protego.parse(body.decode("utf-8-sig", errors="replace"))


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
