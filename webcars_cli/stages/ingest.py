"""Taking in pictures that the user already has."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from sqlite_utils import Database

from ..errors import InputError, Rejected
from ..imaging.decode import read_capped
from ..parallel import in_blocks, map_ahead
from ..progress import SILENT, Progress
from ..records import Candidate, Category
from ..settings import Role, WebSettings, choose
from ..sources.local import file_stamp, is_url, read_folder, read_listing
from ..sources.shards import find_shards, read_shard
from ..store import candidates
from ..store.files import StoredImage
from ..store.runs import record_run
from ..store.workspace import Location, Workspace, open_workspace, workspace_root
from .intake import Intake, store, summarise, why_empty

_SAVED_TOGETHER = 256


def import_pictures(
    workspace: Location,
    path: Location,
    role: Role | str = Role.TRAIN,
    web: WebSettings = WebSettings(),
    *,
    progress: Progress = SILENT,
) -> Intake:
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
    files = [candidate for candidate in offered if not is_url(candidate.origin)]
    if urls := {candidate.origin for candidate in offered if is_url(candidate.origin)}:
        from .downloading import with_contact  # the web's libraries take a while to load

        web = with_contact(workspace, web)

    with open_workspace(workspace, create=True) as opened:
        db = opened.db
        stored_before = candidates.count_stored(db, role)
        names = _add(db, role, offered, descriptions)
        del offered
        _take_files(opened, role, files, web.min_size, progress)
        if urls:
            _take_urls(opened, role, names, urls, web, progress)
        for shard in progress.track(shards, "Importing", len(shards), "shards") if shards else ():
            names += _take_shard(opened, role, shard, web.min_size)
        intake = replace(summarise(opened, role, list(dict.fromkeys(names)), stored_before), unfiled=len(unfiled))
        record_run(db, "import", {"path": path.resolve(), "role": role}, intake)
    if cause := why_empty(intake):
        raise InputError(cause)
    return intake


def _add(db: Database, role: Role, offered: list[Candidate], descriptions: dict[str, str]) -> list[str]:
    names = list(dict.fromkeys(candidate.category for candidate in offered))
    with db.atomic():
        if role is Role.TRAIN:
            candidates.add_categories(db, (Category(name, description=descriptions.get(name)) for name in names))
        candidates.add_candidates(db, role, offered)
    return names


def _take_files(workspace: Workspace, role: Role, files: list[Candidate], min_size: int, progress: Progress) -> None:
    """A file whose size and time are as they were is not read again."""
    known = candidates.stamps(workspace.db, role) if files else {}
    changed = {}
    for file in files:
        stamp, (earlier, stored) = file_stamp(file.origin), known.get((file.category, file.origin), (None, ""))
        if stamp is None or stamp != earlier or not os.path.isfile(f"{workspace.root}/{stored}"):
            changed[file.category, file.origin] = stamp
    outcomes = map_ahead(lambda key: store(workspace.root, read_capped(Path(key[1])), min_size), changed)
    shown = progress.track(outcomes, "Importing", len(changed))
    for block in in_blocks(zip(changed.items(), shown, strict=True), _SAVED_TOGETHER):
        with workspace.db.atomic():
            for (key, stamp), outcome in block:
                candidates.record_outcome(workspace.db, role, *key, outcome, stamp)


def _take_urls(
    workspace: Workspace, role: Role, names: list[str], listed: set[str], web: WebSettings, progress: Progress
) -> None:
    from ..web.client import open_client
    from .downloading import Downloading, in_turns

    db = workspace.db
    workspace.remember("contact", web.contact or "")
    candidates.apply_filters(db, role, names, lambda _, side: web.refusal(side), only="table")
    urls = {
        name: [row.origin for row in candidates.unfetched(db, role, name) if row.origin in listed] for name in names
    }
    with open_client(web) as client:
        Downloading(workspace, role, client).fetch(in_turns(urls), progress)


def _take_shard(workspace: Workspace, role: Role, shard: Path, min_size: int) -> list[str]:
    db, names = workspace.db, []
    for block in in_blocks(_stored(workspace.root, read_shard(shard, role), min_size), _SAVED_TOGETHER):
        with db.atomic():
            names += _add(db, role, [candidate for candidate, _ in block], {})
            for candidate, outcome in block:
                candidates.record_outcome(db, role, candidate.category, candidate.origin, outcome)
    return list(dict.fromkeys(names))


def _stored(
    root: Path, samples: Iterable[tuple[Candidate, bytes | Rejected]], min_size: int
) -> Iterator[tuple[Candidate, StoredImage | Rejected]]:
    return map_ahead(lambda sample: (sample[0], store(root, sample[1], min_size)), samples)
