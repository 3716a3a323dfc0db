"""Search services by name."""

from ...errors import InputError
from ...settings import CrawlSettings
from ...web.client import WebClient
from .base import Source
from .commons import Commons
from .openverse import Openverse
from .searxng import Searxng
from .serpapi import Serpapi

SOURCES: dict[str, type[Source]] = {source.name: source for source in (Commons, Searxng, Serpapi, Openverse)}


def open_sources(settings: CrawlSettings, client: WebClient) -> list[Source]:
    if unknown := [name for name in settings.source if name not in SOURCES]:
        raise InputError(f"There is no source '{unknown[0]}'. Choose from: {', '.join(SOURCES)}.")
    endpoints = dict(_for_source(endpoint, list(settings.source)) for endpoint in settings.endpoint or ())
    return [SOURCES[name](client, endpoints.get(name), settings) for name in settings.source]


def _for_source(endpoint: str, names: list[str]) -> tuple[str, str]:
    """Return (source, URL). A bare URL is for the only source, or the only one with no address of its own."""
    name, _, url = endpoint.partition("=")
    if name.lower() in SOURCES:
        if name.lower() not in names:
            raise InputError(f"--endpoint names {name}, which is not a --source.")
        return name.lower(), url
    takers = names if len(names) == 1 else [name for name in names if not SOURCES[name].default_endpoint]
    if len(takers) != 1:
        raise InputError(f"With several sources, say which an endpoint is for: --endpoint {names[0]}=URL.")
    return takers[0], endpoint
