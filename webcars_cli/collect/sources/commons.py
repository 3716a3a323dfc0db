"""Wikimedia Commons, or any MediaWiki: its search, and the files of a `Category:`."""

import json
from typing import Any

from bs4 import BeautifulSoup

from ...reasons import Reason
from ...records import WIKI_CATEGORY
from ...web.pacing import Pace
from .base import Hit, Page, ServiceError, Source, shorter_side, text

PHOTO_TYPES = {"image/jpeg", "image/png", "image/webp", "image/tiff", "image/avif", "image/heic"}
THUMBNAIL_WIDTHS = (500, 960, 1280, 1920, 3840)  # those that Commons serves
_PAGE_SIZE = 50  # a reply carries no more thumbnails than this
_WIDE = 16 / 9
_PAST_LAST_HIT = "cirrussearch-offset-too-large"


class Commons(Source):
    name = "commons"
    default_endpoint = "https://commons.wikimedia.org/w/api.php"
    # Wikimedia's rules: one call at a time, 200 a minute, and a rest after a slow reply.
    pace = Pace("mediawiki-api", at_once=1, interval=0.31, rest_after_slow_reply=5.0)

    def parameters(self, query: str, cursor: str | None) -> dict[str, str | int]:
        files: dict[str, str | int] = {
            "generator": "search",
            "gsrsearch": query,
            "gsrnamespace": 6,
            "gsrlimit": _PAGE_SIZE,
        }
        if query.startswith(WIKI_CATEGORY):
            files = {"generator": "categorymembers", "gcmtitle": query, "gcmtype": "file", "gcmlimit": _PAGE_SIZE}
        wide_enough = (width for width in THUMBNAIL_WIDTHS if width >= _WIDE * (self.settings.web.min_size or 0))
        return {
            "action": "query",
            "format": "json",
            "formatversion": 2,
            "prop": "imageinfo",
            "iiprop": "url|size|mime|extmetadata",
            "iiurlwidth": next(wide_enough, THUMBNAIL_WIDTHS[-1]),
            "iiextmetadatafilter": "LicenseShortName|Artist",
            "maxlag": 5,
            **files,
            **json.loads(cursor or "{}"),
        }

    def read_page(self, reply: dict[str, Any], cursor: str | None) -> Page:
        if error := reply.get("error"):
            if error["code"] == _PAST_LAST_HIT:
                return Page([], None)
            raise ServiceError(f"{error['code']}: {error.get('info', '')}")
        if not reply.keys() & {"batchcomplete", "continue"}:
            raise ValueError("neither finished nor continued")
        files = sorted(reply.get("query", {}).get("pages", []), key=lambda file: file.get("index", 0))
        infos = [file["imageinfo"][0] for file in files if "imageinfo" in file]
        hits = [_read_hit(info, url) for info in infos if (url := text(info.get("url")))]
        return Page(hits, json.dumps(reply["continue"]) if "continue" in reply else None)


def _read_hit(info: dict[str, Any], original: str) -> Hit:
    is_photo = info.get("mime") in PHOTO_TYPES
    metadata = info.get("extmetadata") or {}
    return Hit(
        url=(text(info.get("thumburl")) if is_photo else None) or original,
        page_url=text(info.get("descriptionurl")),
        license=_plain_text(metadata.get("LicenseShortName")),
        author=_plain_text(metadata.get("Artist")),
        shorter_side=shorter_side(info.get("width"), info.get("height")),
        failure=None if is_photo else Reason.NOT_A_PHOTO,
    )


def _plain_text(field: dict[str, Any] | None) -> str | None:
    value = text(field["value"]) if field else None
    if value and ("<" in value or "&" in value):
        value = BeautifulSoup(f"<p>{value}</p>", "html.parser").get_text()
    return " ".join((value or "").split()) or None
