"""Searching for each category and downloading the hits."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from sqlite_utils import Database

from ..errors import SourceError
from ..imaging.decode import MAX_BYTES
from ..progress import SILENT, Progress
from ..records import Category
from ..settings import CrawlSettings, Role
from ..sources.base import Source
from ..sources.categories import read_categories
from ..sources.registry import open_source
from ..store import candidates
from ..store.runs import record_run
from ..store.searches import Search, load_search, save_search
from ..store.workspace import Location, open_workspace
from ..web.client import open_client
from ..web.download import Downloader
from .fetch import Intake, fetch_urls, summarise, why_empty, with_contact

Names = str | Path | Iterable[str | Path | Category]

ROUNDS = 4  # of searching again to replace dead links and repeated files


def crawl(
    workspace: Location,
    categories: Names,
    settings: CrawlSettings = CrawlSettings(),
    *,
    progress: Progress = SILENT,
) -> Intake:
    """Bring each category up to `settings.per_category` distinct pictures. Run again, it carries on.

    `categories` holds names, `Category` records, or files that list them.
    """
    wanted = read_categories(as_list(categories))
    names = [category.name for category in wanted]
    web = with_contact(workspace, settings.web)
    role = Role.NEGATIVE if settings.negatives else Role.TRAIN
    with open_client(web) as client:
        source = open_source(settings.source, client, settings.endpoint)
        downloader = Downloader(client, MAX_BYTES)
        with open_workspace(workspace, create=True) as opened:
            db = opened.db
            opened.remember("contact", web.contact or "")
            if role is Role.TRAIN:
                candidates.add_categories(db, wanted)
            stored_before = candidates.count_stored(db, role)
            for round_number in range(ROUNDS):
                failure = _search_all(db, source, wanted, role, settings.per_category, progress)
                offers = candidates.unfetched(db, role, names, retry=round_number == 0)
                fetch_urls(opened, role, offers, downloader, progress)
                if failure or not offers:
                    break
            intake = replace(summarise(opened, role, names, stored_before), wanted=settings.per_category)
            record_run(db, "crawl", settings, intake)
    if failure:
        raise SourceError(f"{failure} What was found is kept, and the same command carries on.") from failure
    if cause := why_empty(intake):
        raise SourceError(cause)
    return intake


def as_list(names: Names) -> list[str | Path | Category]:
    return [names] if isinstance(names, str | Path) else list(names)


def _search_all(
    db: Database, source: Source, wanted: list[Category], role: Role, target: int, progress: Progress
) -> SourceError | None:
    """Return a failure instead of raising it, so that the hits before it are still downloaded."""

    def shortfall(category: Category) -> int:
        held = candidates.tally(db, role, category.name)
        return target - held.stored - held.waiting

    def open_searches(category: Category) -> list[Search]:
        found = (load_search(db, source.name, source.endpoint, category.name, role, q) for q in category.queries)
        return [search for search in found if not search.exhausted]

    short = [category for category in wanted if shortfall(category) > 0 and open_searches(category)]
    try:
        for category in progress.track(short, "Searching", len(short), "categories"):
            # Queries share the shortfall evenly; those that run dry leave their share to the rest.
            while (searches := open_searches(category)) and shortfall(category) > 0:
                for index, search in enumerate(searches):
                    _take_hits(db, source, search, math.ceil(shortfall(category) / (len(searches) - index)))
    except SourceError as failure:
        return failure
    return None


def _take_hits(db: Database, source: Source, search: Search, count: int) -> None:
    """Record `count` new photos. The cursor passes a page only once all of it has been taken."""
    seen: set[str] = set()
    while count > 0 and not search.exhausted:
        page = source.search(search.category, search.query, search.cursor)
        origins = {hit.origin for hit in page.hits}
        with db.atomic():
            for rank, hit in enumerate(page.hits, search.hits_before_cursor + 1):
                if count == 0:
                    return
                is_new = candidates.add_candidates(db, Role(search.role), [replace(hit, search_rank=rank)])
                count -= bool(is_new and not hit.failure)
            going_round = page.next_cursor == search.cursor or origins <= seen
            search.exhausted = page.next_cursor is None or going_round
            search.cursor = page.next_cursor
            search.hits_before_cursor += len(page.hits)
            save_search(db, search)
        seen |= origins
