"""Which transport carries a request: the user's proxy, or a direct connection that may be barred from private hosts."""

import os
from functools import partial
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from ..errors import InputError
from ..settings import OPEN_FILES
from .addresses import PublicOnlyResolver, refuse_private_literal

_LOOPBACK = ("localhost", "127.0.0.1", "::1")  # a proxy's is not ours


class Routes:
    def __init__(self) -> None:
        self._proxies = getproxies()
        self._certificates = httpx.create_ssl_context()
        self._transports: dict[tuple[str | None, bool], AiohttpTransport] = {}

    def transport(self, url: httpx.URL, *, allow_private: bool) -> httpx.AsyncBaseTransport:
        if not allow_private:
            refuse_private_literal(url.host)
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if proxy and (url.host in _LOOPBACK or proxy_bypass(url.netloc.decode())):
            proxy = None
        guarded = not (allow_private or proxy)  # the proxy itself may well be private
        if (proxy, guarded) not in self._transports:
            self._transports[proxy, guarded] = AiohttpTransport(
                self._certificates, proxy=_parsed(proxy) if proxy else None, client=partial(self._session, guarded)
            )
        return self._transports[proxy, guarded]

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    def _session(self, guarded: bool) -> aiohttp.ClientSession:
        resolver = PublicOnlyResolver() if guarded else aiohttp.ThreadedResolver()
        connector = aiohttp.TCPConnector(
            ssl=self._certificates, resolver=resolver, limit=0, keepalive_timeout=_keepalive()
        )
        return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar(), max_field_size=2**16)


def _keepalive() -> float:
    """Return the seconds that an idle connection stays open. A crawl meets more hosts than it may have sockets."""
    limit = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else -1
    return 2 * min(limit / OPEN_FILES, 1) if limit > 0 else 2


def _parsed(proxy: str) -> httpx.Proxy:
    scheme, separator, _ = proxy.partition("://")
    if separator and scheme not in ("http", "https"):
        raise InputError(f"A {scheme} proxy is set, and only HTTP proxies work. Set HTTP_PROXY and HTTPS_PROXY to one.")
    return httpx.Proxy(proxy if separator else f"http://{proxy}")
