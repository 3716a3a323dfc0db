"""What a search service has to provide, and what all of them share."""

import json
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import httpx

from ...errors import InputError, Rejected, SourceError
from ...reasons import Reason
from ...settings import CrawlSettings
from ...web.client import Service, WebClient, describe
from ...web.pacing import Pace

_LONGEST_CAUSE = 400


@dataclass(frozen=True, slots=True)
class Hit:
    url: str
    page_url: str | None = None
    license: str | None = None
    author: str | None = None
    shorter_side: int | None = None
    failure: Reason | None = None  # set when the service already knows that it is no use


@dataclass(frozen=True)
class Page:
    hits: list[Hit]  # best first
    next_cursor: str | None  # None on the last page


class ServiceError(Exception):
    """An error that a service reports inside a reply."""


class Source(ABC):
    name: ClassVar[str]
    pace: ClassVar[Pace]
    default_endpoint: ClassVar[str | None] = None
    key_variables: ClassVar[tuple[str, ...]] = ()
    hints: ClassVar[dict[int, str]] = {}  # by HTTP status

    def __init__(self, client: WebClient, endpoint: str | None, settings: CrawlSettings) -> None:
        self._client, self.settings = client, settings
        self.key = next((key for name in self.key_variables if (key := os.environ.get(name, "").strip())), "")
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"{self.key_variables[0]} holds characters that no key has. Paste it again.")
        try:
            url = httpx.URL(endpoint or self.default_endpoint or "")
        except httpx.InvalidURL as error:
            raise InputError(f"--endpoint is not a URL: {error}") from None
        if url.scheme not in ("http", "https"):
            raise InputError(f"Source {self.name} needs its address, such as --endpoint http://localhost:8888.")
        self._service = Service(self.api_url(url), self.pace, self.headers())
        self._secrets = [self.key, url.password, *(value for _, value in url.params.multi_items() if len(value) > 7)]
        # Stored with each search, so it must say what changes the hits, and hold no secret.
        address = str(url.copy_with(username=None, password=None, query=None))
        self.identity = "#".join([address, *(settings.licenses or ()), *settings.engines])

    def search(self, query: str, cursor: str | None) -> Page:
        """Return one page of hits, starting at `cursor`. Raises `SourceError` rather than pass for empty."""
        try:
            reply = self._client.ask(self._service, self.parameters(query, cursor))
            if reply.status != 200:
                raise ServiceError(describe(reply) + self.hints.get(reply.status, ""))
            return self.read_page(json.loads(reply.body), cursor)
        except (Rejected, ServiceError) as failure:
            cause = str(failure)
        except (ValueError, LookupError, TypeError, AttributeError):
            cause = "the reply is not this service's; check --endpoint"
        for secret in filter(None, self._secrets):
            cause = cause.replace(secret, "***")
        # Raised out here, so that it carries no earlier error that quotes the URL and its key.
        where = self._service.url.host
        raise SourceError(f"Source {self.name} ({where}) failed on '{query}': {cause[:_LONGEST_CAUSE].rstrip('.')}.")

    def api_url(self, endpoint: httpx.URL) -> httpx.URL:
        return endpoint

    def headers(self) -> dict[str, str]:
        return {}

    @abstractmethod
    def parameters(self, query: str, cursor: str | None) -> dict[str, str | int]: ...

    @abstractmethod
    def read_page(self, reply: dict[str, Any], cursor: str | None) -> Page: ...


def text(value: object) -> str | None:
    """Return a reply's field as text that SQLite can store."""
    return value.encode(errors="replace").decode().strip() or None if isinstance(value, str) else None


def shorter_side(width: object, height: object) -> int | None:
    known = isinstance(width, int) and isinstance(height, int) and 0 < min(width, height) < 2**31
    return min(width, height) if known else None  # type: ignore[call-overload]
