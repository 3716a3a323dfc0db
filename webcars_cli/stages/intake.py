"""Storing pictures, and telling what a crawl or an import brought in."""

from dataclasses import dataclass, field
from pathlib import Path

from sqlite_utils import Database

from ..choices import Role, Stage
from ..errors import Rejected
from ..imaging.glance import count_distinct, inspect_picture
from ..records import Plan
from ..settings import CrawlSettings, RerankSettings
from ..store import candidates, tallies
from ..store.files import StoredImage, store_image
from ..store.remembered import as_flags, recall, remember
from ..store.tallies import Failure
from ..store.workspace import Workspace


@dataclass(frozen=True)
class Tally:
    """What a category holds."""

    category: str
    offered: int
    stored: int  # distinct files
    waiting: int  # not yet fetched, or worth another try
    usable: int | None  # of a crawl: the files less blanks, placeholders and plain copies
    short: int


@dataclass(frozen=True)
class Intake:
    """Tallies and failures cover all that the categories hold, not only what was added."""

    role: Role
    added: int
    categories: list[Tally]
    failures: list[Failure]
    wanted: int | None = None
    unfiled: int = 0  # pictures passed over because no category folder holds them
    plan: Plan | None = None  # of a crawl that only searched
    notes: list[str] = field(default_factory=list)


def store(root: Path, body: bytes | Rejected, min_size: int = 0) -> StoredImage | Rejected:
    if isinstance(body, Rejected):
        return body
    try:
        return store_image(root, body, inspect_picture(body, min_size))
    except Rejected as failure:
        return failure


def set_filters(workspace: Workspace, settings: CrawlSettings) -> None:
    """Make the filters that are given hold for the pictures already stored, too."""
    cut = RerankSettings(**recall(workspace, Stage.RERANK) | settings.filters)
    remember(workspace, Stage.RERANK, as_flags(cut))


def count_usable(db: Database, role: Role, category: str, *, judged_only: bool = False) -> int:
    return count_distinct(tallies.glances(db, role, category, judged_only=judged_only))


def summarise(
    workspace: Workspace, role: Role, names: list[str], stored_before: int, targets: dict[str, int] | None = None
) -> Intake:
    db = workspace.db

    def tally(name: str) -> Tally:
        usable = count_usable(db, role, name) if targets else None
        short = max(targets[name] - (usable or 0), 0) if targets else 0
        offered, stored, waiting = tallies.count_rows(db, role, name)
        return Tally(name, offered, stored, 0 if targets and not short else waiting, usable, short)

    added = candidates.count_stored(db, role) - stored_before
    return Intake(role, added, list(map(tally, names)), tallies.failures(db, role, names))


def why_empty(intake: Intake) -> str | None:
    if any(tally.stored or (intake.plan and tally.waiting) for tally in intake.categories):
        return None
    causes = [f"{failure.count:,} {failure.reason}, such as {failure.example}" for failure in intake.failures]
    return f"No picture was stored: {'; '.join(causes) or 'the search found nothing. Check the spelling'}."
