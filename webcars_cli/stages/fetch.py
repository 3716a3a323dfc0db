"""Turning candidates into stored pictures. `crawl` and `import` share this."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import MissingContactError, Rejected
from ..imaging.decode import MAX_BYTES, inspect_picture
from ..parallel import map_ahead
from ..progress import Progress
from ..settings import Role, WebSettings
from ..store import candidates
from ..store.candidates import Failure, Tally
from ..store.files import StoredImage, store_image
from ..store.workspace import Location, Workspace, open_workspace, workspace_exists
from ..web.download import Downloader

Offer = tuple[str, str]  # category, origin


@dataclass(frozen=True)
class Intake:
    """What a crawl or an import brought in. Tallies and failures cover all that its categories hold."""

    role: Role
    added: int
    categories: list[Tally]
    failures: list[Failure]
    wanted: int | None = None
    unfiled: int = 0  # pictures passed over because no category folder holds them


def with_contact(location: Location, settings: WebSettings) -> WebSettings:
    """Fall back on the contact that this workspace was last given."""
    contact = (settings.contact or "").strip()
    if not contact and workspace_exists(location):
        with open_workspace(location, write=False) as workspace:
            contact = workspace.preference("contact") or ""
    if not contact:
        raise MissingContactError(
            "Sites ask crawlers for a way to reach the person running them. "
            "Give your e-mail address or home page with --contact, or set WEBCARS_CONTACT."
        )
    return replace(settings, contact=contact)


def fetch_urls(
    workspace: Workspace, role: Role, offers: Iterable[Offer], downloader: Downloader, progress: Progress
) -> None:
    categories = _categories_by_origin(offers)
    for url, body in progress.track(downloader.download(list(categories)), "Downloading", len(categories)):
        candidates.record_outcome(workspace.db, role, categories[url], url, _store(workspace, body))


def fetch_files(workspace: Workspace, role: Role, offers: Iterable[Offer], progress: Progress) -> None:
    def take(origin: str) -> tuple[str, StoredImage | Rejected]:
        return origin, _store(workspace, _read_file(Path(origin)))

    categories = _categories_by_origin(offers)
    for origin, outcome in progress.track(map_ahead(take, categories), "Importing", len(categories)):
        candidates.record_outcome(workspace.db, role, categories[origin], origin, outcome)


def summarise(workspace: Workspace, role: Role, names: list[str], stored_before: int) -> Intake:
    return Intake(
        role,
        added=candidates.count_stored(workspace.db, role) - stored_before,
        categories=[candidates.tally(workspace.db, role, name) for name in names],
        failures=candidates.failures(workspace.db, role, names),
    )


def why_empty(intake: Intake) -> str | None:
    if any(tally.stored for tally in intake.categories):
        return None
    causes = [f"{failure.count:,} {failure.reason}, such as {failure.example}" for failure in intake.failures]
    return f"No picture was stored: {'; '.join(causes) or 'the search found nothing. Check the spelling'}."


def _categories_by_origin(offers: Iterable[Offer]) -> dict[str, list[str]]:
    categories = defaultdict(list)
    for category, origin in offers:
        categories[origin].append(category)
    return categories


def _read_file(path: Path) -> bytes | Rejected:
    try:
        if not path.is_file():
            return Rejected("missing")
        if path.stat().st_size > MAX_BYTES:
            return Rejected("too-large", f"over {MAX_BYTES:,} bytes")
        return path.read_bytes()
    except OSError as error:
        return Rejected("unreadable", error.strerror or "")


def _store(workspace: Workspace, body: bytes | Rejected) -> StoredImage | Rejected:
    if isinstance(body, Rejected):
        return body
    try:
        return store_image(workspace.root, body, inspect_picture(body))
    except Rejected as failure:
        return failure
