"""Taking in images that the user already has."""

from dataclasses import replace
from pathlib import Path

from ..choices import Role, choose
from ..errors import InputError
from ..parallel import in_blocks, map_ahead
from ..progress import SILENT, Progress
from ..readers.img2dataset import find_shards, read_shard
from ..readers.local import is_url, read_folder, read_listing
from ..records import Candidate, Category
from ..settings import CrawlSettings, RerankSettings, WebSettings
from ..state import damage
from ..state.remembered import set_filters
from ..store import candidates
from ..store.runs import record_run
from ..store.workspace import Location, Workspace, open_workspace, workspace_root
from .copy_files import SAVED_TOGETHER, copy_files, store
from .result import CollectResult, summarise, why_empty


def import_pictures(
    workspace: Location,
    path: Location,
    role: Role | str = Role.TRAIN,
    web: WebSettings = WebSettings(),
    *,
    progress: Progress = SILENT,
) -> CollectResult:
    """Copy in category folders, a table of paths or URLs, or img2dataset's output. The originals stay as they are."""
    role, path = choose(Role, role), Path(path).expanduser()
    shards = find_shards(path)
    offered: list[Candidate] = []
    descriptions: dict[str, str] = {}
    unfiled: list[str] = []
    if not shards and path.is_dir():
        offered, unfiled = read_folder(path, skip=workspace_root(workspace), need_category=role != Role.NEGATIVE)
    elif not shards:
        offered, descriptions = read_listing(path)
    urls = [candidate for candidate in offered if "://" in candidate.origin and is_url(candidate.origin)]
    files = [candidate for candidate in offered if not is_url(candidate.origin)] if urls else offered
    names = list(dict.fromkeys(candidate.category for candidate in offered))
    if urls:
        from .download import with_contact  # the web's libraries take a while to load

        web = with_contact(workspace, web)

    with open_workspace(workspace, create=True) as opened:
        db = opened.db
        damage.repair(opened)
        stored_before, min_size = candidates.count_stored(db, role), web.min_size or 0
        if role is Role.TRAIN:
            set_filters(opened, CrawlSettings(web=web))
            candidates.add_categories(db, (Category(name, description=descriptions.get(name)) for name in names))
        if files:
            copy_files(opened, role, files, min_size, progress)
        if urls:
            _take_urls(opened, role, urls, web, progress)
        for shard in progress.track(shards, "Importing", len(shards), "shards") if shards else ():
            names += _take_shard(opened, role, shard, min_size)
        intake = replace(summarise(opened, role, list(dict.fromkeys(names)), stored_before), unfiled=len(unfiled))
        record_run(db, "import", {"path": path.resolve(), "role": role}, intake)
    if cause := why_empty(intake):
        raise InputError(cause)
    return intake


def _take_urls(workspace: Workspace, role: Role, urls: list[Candidate], web: WebSettings, progress: Progress) -> None:
    from ..web.client import open_client
    from .download import Downloading, in_turns

    db, listed, names = workspace.db, {url.origin for url in urls}, list(dict.fromkeys(url.category for url in urls))
    workspace.set_preference("contact", web.contact or "")
    with db.atomic():
        candidates.add_or_correct(db, role, urls)
    candidates.apply_filters(db, role, names, RerankSettings(min_size=web.min_size or 0), only="table")
    waiting = {name: candidates.unfetched(db, role, name) for name in names}
    offers = in_turns({name: [row.origin for row in rows if row.origin in listed] for name, rows in waiting.items()})
    with open_client(web) as client:
        Downloading(workspace, role, client).fetch(offers, progress)


def _take_shard(workspace: Workspace, role: Role, shard: Path, min_size: int) -> list[str]:
    """Return the categories that it holds."""
    db, names = workspace.db, []
    stored = map_ahead(lambda sample: (sample[0], store(workspace.root, sample[1], min_size)), read_shard(shard, role))
    for block in in_blocks(stored, SAVED_TOGETHER):
        names += [candidate.category for candidate, _ in block]
        with db.atomic():
            if role is Role.TRAIN:
                candidates.add_categories(db, (Category(candidate.category) for candidate, _ in block))
            candidates.add_or_correct(db, role, [candidate for candidate, _ in block])
            for candidate, outcome in block:
                candidates.record_outcome(db, role, candidate.category, candidate.origin, outcome)
    return list(dict.fromkeys(names))
