"""Search services by name."""

from collections.abc import Callable

from ..errors import InputError
from ..web.client import WebClient
from .base import Source
from .commons import Commons

SOURCES: dict[str, Callable[[WebClient, str | None], Source]] = {Commons.name: Commons}


def open_source(name: str, client: WebClient, endpoint: str | None) -> Source:
    if name.lower() not in SOURCES:
        raise InputError(f"There is no source '{name}'. Choose from: {', '.join(SOURCES)}.")
    return SOURCES[name.lower()](client, endpoint)
