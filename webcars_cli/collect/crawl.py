"""Searching for each category and downloading the hits."""

import math
from dataclasses import replace

from sqlite_utils import Database

from ..choices import Role, Stage
from ..errors import NotReadyError, SourceError
from ..progress import SILENT, Progress
from ..readers.categories import Names, as_list, read_categories
from ..reasons import Reason
from ..records import OPENVERSE_NOTICE, Category
from ..settings import CrawlSettings, RerankSettings
from ..state import damage
from ..state.remembered import set_filters
from ..store import candidates
from ..store.edits.removals import Kind, list_removals
from ..store.edits.renames import renames
from ..store.runs import last_run, record_run
from ..store.workspace import Location, open_workspace
from ..web.client import open_client
from ..web.estimate import estimate
from .download import Downloading, in_turns, with_contact
from .result import CollectResult, count_kept, count_usable, summarise, why_empty
from .search import Searcher
from .sources.registry import open_sources

LEAST_YIELD = 0.2  # the share of downloads that prove usable, or kept, below which more are not worth fetching
_SPARE_FAILURES = 50
_WORTH_WAITING = (Reason.RATE_LIMITED, Reason.PRIVATE_ADDRESS)


def crawl(
    workspace: Location,
    categories: Names,
    settings: CrawlSettings = CrawlSettings(),
    *,
    progress: Progress = SILENT,
) -> CollectResult:
    """Bring each category up to `settings.per_category` usable, distinct images. Run again, it carries on.

    `categories` holds names, `Category` records, or files that list them.
    """
    wanted = read_categories(as_list(categories), settings.template)
    role, web = settings.role, with_contact(workspace, settings.web)
    with open_client(web) as client:
        sources = open_sources(settings, client)
        with open_workspace(workspace, create=not settings.top_up) as opened:
            db = opened.db
            damage.repair(opened)
            wanted, notes = _as_edited(db, wanted, role)
            names = [category.name for category in wanted]
            candidates.apply_filters(db, role, names, RerankSettings(**settings.filters))
            targets = {name: _target(db, name, settings) for name in names}
            opened.set_preference("contact", web.contact or "")
            if role is Role.TRAIN:
                candidates.add_categories(db, wanted)
                set_filters(opened, settings)
            stored_before = candidates.count_stored(db, role)
            quotas = [_Quota(db, role, category, targets[category.name]) for category in wanted]
            searcher, downloading, plan = Searcher(db, sources, settings), Downloading(opened, role, client), None
            # Later rounds replace what proved dead, unusable or a copy.
            while quotas:
                shown = progress.track(quotas, "Searching", len(quotas), "categories")
                by_category = {quota.category.name: quota.next_urls(searcher) for quota in shown}
                if settings.search_only:
                    plan = estimate(in_turns(by_category), web)
                    break
                downloading.fetch(in_turns(by_category), progress)
                quotas = [quota for quota in quotas if by_category[quota.category.name]]
                progress = progress if sum(map(len, by_category.values())) > len(wanted) else SILENT
            notes += [OPENVERSE_NOTICE] if "openverse" in settings.source else []
            intake = summarise(opened, role, names, stored_before, targets)
            intake = replace(intake, wanted=settings.per_category, plan=plan, notes=notes)
            record_run(db, "crawl", replace(settings, endpoint=[source.identity for source in sources]), intake)
    if searcher.failures:
        causes = " ".join(map(str, searcher.failures.values()))
        raise SourceError(f"{causes} What was found is kept, and the same command carries on.")
    if names and (cause := why_empty(intake)):
        raise SourceError(cause)
    return intake


def _as_edited(db: Database, asked: list[Category], role: Role) -> tuple[list[Category], list[str]]:
    """Return the categories under the user's new names, less those that they have removed; and a note of those."""
    renamed = renames(db) if role is Role.TRAIN else {}
    wanted = read_categories(replace(one, name=renamed.get(one.name, one.name)) for one in asked)
    rules = set(list_removals(db))
    removed = [one.name for one in wanted if (role, Kind.CATEGORY, one.name) in rules]
    notes = [
        f"Not searched for, since you removed them: {', '.join(removed)}. `webcars remove --undo` brings them back."
    ]
    return [one for one in wanted if one.name not in removed], notes * bool(removed)


class _Quota:
    """What one category still needs in this run."""

    def __init__(self, db: Database, role: Role, category: Category, target: int) -> None:
        self.category = category
        self._db, self._role, self._target = db, role, target
        self._tried: set[int] = set()

    def next_urls(self, searcher: Searcher) -> list[str]:
        db, role, name = self._db, self._role, self.category.name
        if len(self._tried) > self._target / LEAST_YIELD + _SPARE_FAILURES:
            return []
        waiting = candidates.unfetched(db, role, name)
        # Other hits would meet the same refusal, so these keep their places for the next run.
        held = sum(row.id in self._tried and row.failure in _WORTH_WAITING for row in waiting)
        needed = max(self._target - count_usable(db, role, name) - held, 0)
        if (missing := needed - sum(row.id not in self._tried for row in waiting)) > 0:
            searcher.find(self.category, missing)
            waiting = candidates.unfetched(db, role, name)
        untried = [row for row in waiting if row.id not in self._tried]
        chosen = untried[: max(needed, sum(row.failure == Reason.DAMAGED for row in untried))]
        self._tried.update(row.id for row in chosen)
        return [row.origin for row in chosen]


def _target(db: Database, category: str, settings: CrawlSettings) -> int:
    """Return the images to aim for. A top-up wants `per_category` to survive cleaning at the rate so far."""
    if not settings.top_up:
        return settings.per_category
    if last_run(db, Stage.RERANK) is None:
        raise NotReadyError(
            "A top-up needs to know what cleaning keeps. Run `webcars train` and `webcars rerank` first."
        )
    judged, kept = count_usable(db, Role.TRAIN, category, judged_only=True), count_kept(db, category)
    rate = min(max(kept / judged, LEAST_YIELD), 1) if judged else 1
    return judged + math.ceil(max(settings.per_category - kept, 0) / rate)
