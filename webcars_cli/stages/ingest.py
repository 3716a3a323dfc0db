"""Taking in pictures that the user already has."""

from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..imaging.decode import MAX_BYTES
from ..progress import SILENT, Progress
from ..records import Category
from ..settings import Role, WebSettings, choose
from ..sources.local import is_url, read_folder, read_listing
from ..store import candidates
from ..store.runs import record_run
from ..store.workspace import Location, open_workspace, workspace_root
from ..web.client import open_client
from ..web.download import Downloader
from .fetch import Intake, fetch_files, fetch_urls, summarise, why_empty, with_contact


def import_pictures(
    workspace: Location,
    path: Location,
    role: Role | str = Role.TRAIN,
    web: WebSettings = WebSettings(),
    *,
    progress: Progress = SILENT,
) -> Intake:
    """Copy in category folders, or a table with `category` and `path` or `url`. The originals stay as they are."""
    role, path = choose(Role, role), Path(path).expanduser()
    descriptions: dict[str, str] = {}
    unfiled: list[Path] = []
    if path.is_dir():
        offered, unfiled = read_folder(path, skip=workspace_root(workspace), need_category=role != Role.NEGATIVE)
    else:
        offered, descriptions = read_listing(path)
    names = list(dict.fromkeys(candidate.category for candidate in offered))
    files = [(candidate.category, candidate.origin) for candidate in offered if not is_url(candidate.origin)]
    has_urls = len(files) < len(offered)
    if has_urls:
        web = with_contact(workspace, web)

    with open_workspace(workspace, create=True) as opened:
        db = opened.db
        stored_before = candidates.count_stored(db, role)
        with db.atomic():
            if role is Role.TRAIN:
                candidates.add_categories(db, (Category(n, description=descriptions.get(n)) for n in names))
            candidates.add_candidates(db, role, offered)
        fetch_files(opened, role, dict.fromkeys(files), progress)
        if has_urls:
            opened.remember("contact", web.contact or "")
            with open_client(web) as client:
                offers = candidates.unfetched(db, role, names, retry=True)
                fetch_urls(opened, role, offers, Downloader(client, MAX_BYTES), progress)
        intake = replace(summarise(opened, role, names, stored_before), unfiled=len(unfiled))
        record_run(db, "import", {"path": path.resolve(), "role": role}, intake)
    if cause := why_empty(intake):
        raise InputError(cause)
    return intake
