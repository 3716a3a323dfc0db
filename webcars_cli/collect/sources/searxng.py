"""The user's own SearXNG instance."""

from typing import Any, ClassVar

import httpx

from ...errors import InputError
from ...records import WIKI_CATEGORY
from ...settings import CrawlSettings
from ...web.client import WebClient
from ...web.pacing import Pace
from .base import Hit, Page, ServiceError, Source, text


class Searxng(Source):
    name = "searxng"
    pace = Pace("searxng", at_once=1, interval=1.0)  # each call goes on to several engines, which block haste
    hints: ClassVar = {
        403: ". Add json to search.formats in the instance's settings.yml",
        404: ". --endpoint takes the instance's own address",
    }

    def __init__(self, client: WebClient, endpoint: str | None, settings: CrawlSettings) -> None:
        if settings.licenses:
            raise InputError(
                "SearXNG reports no licences, so --license would refuse all. Give --license any, or another source."
            )
        super().__init__(client, endpoint, settings)

    def api_url(self, endpoint: httpx.URL) -> httpx.URL:
        return endpoint.copy_with(path=endpoint.path.rstrip("/").removesuffix("/search") + "/search")

    def parameters(self, query: str, cursor: str | None) -> dict[str, str | int]:
        # Naming a category as well would add its engines to those that the user chose.
        where = {"engines": ",".join(self.settings.engines)} if self.settings.engines else {"categories": "images"}
        words = query.removeprefix(WIKI_CATEGORY)
        return {"q": words, "format": "json", "safesearch": 2, "pageno": cursor or 1, **where}

    def read_page(self, reply: dict[str, Any], cursor: str | None) -> Page:
        if "error" in reply:
            raise ServiceError(reply["error"])
        results = reply["results"]
        if not results and (silent := reply.get("unresponsive_engines")):
            causes = "; ".join(": ".join(map(str, engine)) for engine in silent)
            raise ServiceError(f"no results, and engines did not answer ({causes}). Choose others with --engines")
        found = ((text(result.get("img_src")), text(result.get("url"))) for result in results)
        hits = [Hit(f"https:{url}" if url.startswith("//") else url, page) for url, page in found if url]
        return Page(hits, str(int(cursor or 1) + 1) if results else None)
