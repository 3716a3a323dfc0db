"""Wikimedia Commons, or any MediaWiki, through its search API."""

import json
from typing import Any

import httpx
from bs4 import BeautifulSoup

from ..errors import InputError, Rejected, SourceError
from ..records import Candidate
from ..web.client import WebClient
from ..web.pacing import Pace
from .base import Page

ENDPOINT = "https://commons.wikimedia.org/w/api.php"
PHOTO_TYPES = {"image/jpeg", "image/png", "image/webp", "image/tiff", "image/avif", "image/heic"}
# Wikimedia's rules: one call at a time, 200 a minute, and a rest after a slow reply.
API_PACE = Pace("mediawiki-api", at_once=1, interval=0.31, rest_after_slow_reply=5.0)
PARAMETERS = {
    "action": "query",
    "format": "json",
    "formatversion": "2",
    "generator": "search",
    "gsrnamespace": "6",
    "gsrlimit": "50",  # a reply carries no more thumbnails than this
    "prop": "imageinfo",
    "iiprop": "url|mime|extmetadata",
    "iiurlwidth": "500",  # one of the widths that Commons serves
    "iiextmetadatafilter": "LicenseShortName|Artist",
    "maxlag": "5",
}
_PAST_LAST_HIT = "cirrussearch-offset-too-large"


class Commons:
    name = "commons"

    def __init__(self, client: WebClient, endpoint: str | None) -> None:
        self._client = client
        self.endpoint = endpoint or ENDPOINT
        try:
            self._url = httpx.URL(self.endpoint)
        except httpx.InvalidURL as error:
            raise InputError(f"--endpoint is not a URL: {error}") from error

    def search(self, category: str, query: str, cursor: str | None) -> Page:
        url = self._url.copy_merge_params({**PARAMETERS, "gsrsearch": query, **json.loads(cursor or "{}")})
        try:
            reply = self._client.ask(url, API_PACE)
        except Rejected as failure:
            raise self._failure(query, str(failure)) from failure
        if reply.status != 200:
            raise self._failure(query, f"HTTP {reply.status}")
        try:
            return self._read_page(json.loads(reply.body), category, query)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise self._failure(query, "the reply is not MediaWiki's; check --endpoint") from error

    def _read_page(self, reply: dict[str, Any], category: str, query: str) -> Page:
        if error := reply.get("error"):
            if error["code"] == _PAST_LAST_HIT:
                return Page([], None)
            raise self._failure(query, f"{error['code']}: {error.get('info', '')}")
        if not reply.keys() & {"batchcomplete", "continue"}:
            raise ValueError("neither finished nor continued")
        files = sorted(reply.get("query", {}).get("pages", []), key=lambda file: file["index"])
        infos = [file["imageinfo"][0] for file in files if "imageinfo" in file]
        hits = [self._read_hit(info, category, query) for info in infos if "url" in info]
        return Page(hits, json.dumps(reply["continue"]) if "continue" in reply else None)

    def _read_hit(self, info: dict[str, Any], category: str, query: str) -> Candidate:
        is_photo = info.get("mime") in PHOTO_TYPES
        metadata = info.get("extmetadata") or {}
        return Candidate(
            category=category,
            origin=(info.get("thumburl") if is_photo else None) or info["url"],
            source=self.name,
            query=query,
            page_url=info.get("descriptionurl"),
            license=_plain_text(metadata.get("LicenseShortName")),
            author=_plain_text(metadata.get("Artist")),
            failure=None if is_photo else "not-a-photo",
        )

    def _failure(self, query: str, cause: str) -> SourceError:
        return SourceError(f"Source {self.name} ({self._url.host or self.endpoint}) failed on '{query}': {cause}.")


def _plain_text(field: dict[str, Any] | None) -> str | None:
    if not field:
        return None
    return " ".join(BeautifulSoup(f"<p>{field['value']}</p>", "html.parser").get_text().split()) or None
