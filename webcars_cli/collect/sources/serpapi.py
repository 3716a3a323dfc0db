"""Google Images, through SerpApi."""

from typing import Any, ClassVar

from ...errors import InputError
from ...licenses import name_from_url
from ...records import WIKI_CATEGORY
from ...settings import CrawlSettings
from ...web.client import WebClient
from ...web.pacing import Pace
from .base import Hit, Page, ServiceError, Source, shorter_side, text

_LAST_PAGE = 99


class Serpapi(Source):
    name = "serpapi"
    default_endpoint = "https://serpapi.com/search.json"
    pace = Pace("serpapi", at_once=1)
    key_variables = ("SERPAPI_API_KEY", "SERPAPI_KEY")
    hints: ClassVar = {401: ". Check SERPAPI_API_KEY"}

    def __init__(self, client: WebClient, endpoint: str | None, settings: CrawlSettings) -> None:
        super().__init__(client, endpoint, settings)
        if not self.key:
            raise InputError("Source serpapi needs your key. Set SERPAPI_API_KEY.")

    def parameters(self, query: str, cursor: str | None) -> dict[str, str | int]:
        return {
            "engine": "google_images",
            "q": query.removeprefix(WIKI_CATEGORY),
            "safe": "active",
            "ijn": cursor or 0,
            "api_key": self.key,
            **({"licenses": "cl"} if self.settings.licenses else {}),
        }

    def read_page(self, reply: dict[str, Any], cursor: str | None) -> Page:
        if "error" in reply:
            if reply.get("search_metadata", {}).get("status") == "Success":  # how the end of the results is told
                return Page([], None)
            raise ServiceError(reply["error"])
        hits = [
            Hit(
                url,
                text(result.get("link")),
                name_from_url(text(result.get("license_details_url"))),
                shorter_side=shorter_side(result.get("original_width"), result.get("original_height")),
            )
            for result in reply["images_results"]
            if (url := text(result.get("original")))
        ]
        page = int(cursor or 0)
        return Page(hits, str(page + 1) if hits and page < _LAST_PAGE else None)
