"""Openverse. Its terms forbid scraping the catalogue and dodging its limits, so a query gets 240 hits at most."""

from typing import Any

from ...licenses import short_name
from ...records import WIKI_CATEGORY
from ...web.pacing import Pace
from .base import Hit, Page, Source, shorter_side, text

MOST_HITS = 240
_PAGE_SIZE = 20  # the same with and without a token, so that a saved place in a search stays valid


class Openverse(Source):
    name = "openverse"
    default_endpoint = "https://api.openverse.org/v1/images/"
    pace = Pace("openverse", at_once=1, interval=3.1)  # 20 a minute
    key_variables = ("OPENVERSE_TOKEN",)

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}"} if self.key else {}

    def parameters(self, query: str, cursor: str | None) -> dict[str, str | int]:
        return {
            "q": query.removeprefix(WIKI_CATEGORY),
            "page": cursor or 1,
            "page_size": _PAGE_SIZE,
            "mature": "false",
            **({"license": ",".join(self.settings.licenses)} if self.settings.licenses else {}),
            **({"excluded_source": "wikimedia"} if "commons" in self.settings.source else {}),
        }

    def read_page(self, reply: dict[str, Any], cursor: str | None) -> Page:
        hits = [
            Hit(
                url,
                text(result.get("foreign_landing_url")),
                short_name(text(result.get("license")), text(result.get("license_version"))),
                text(result.get("creator")),
                shorter_side(result.get("width"), result.get("height")),
            )
            for result in reply["results"]
            if (url := text(result.get("url")))
        ]
        page = int(cursor or 1)
        return Page(hits, str(page + 1) if page < min(reply["page_count"], MOST_HITS // _PAGE_SIZE) else None)
