"""Taking in pictures that the user already has."""

import hashlib
import marshal
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from sqlite_utils import Database

from ..errors import InputError, Rejected
from ..imaging.decode import read_capped
from ..parallel import in_blocks, map_ahead, map_on_all_cores
from ..progress import SILENT, Progress
from ..records import Candidate, Category
from ..settings import Role, WebSettings, choose
from ..sources.local import file_stamp, is_url, read_folder, read_listing
from ..sources.shards import find_shards, read_shard
from ..store import candidates
from ..store.files import StoredImage, count_files
from ..store.runs import record_run
from ..store.workspace import Location, Workspace, open_workspace, workspace_root
from .intake import Intake, store, summarise, why_empty

_SAVED_TOGETHER = 1024
_MAY_CHANGE = ("unreadable", "too-small")  # without the file's size or time changing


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
        stamps = [file_stamp(file.origin) for file in files]
        listing = hashlib.sha256(
            marshal.dumps([role.value, descriptions, list(map(tuple, files)), stamps], 2)
        ).hexdigest()
        if not urls and not shards and opened.preference(f"import {path.resolve()}") == _state(opened, listing):
            return replace(summarise(opened, role, _names(files), stored_before), unfiled=len(unfiled))
        names = _add(db, role, offered, descriptions)
        del offered
        _take_files(opened, role, zip(files, stamps, strict=True), web.min_size, progress)
        if urls:
            _take_urls(opened, role, names, urls, web, progress)
        for shard in progress.track(shards, "Importing", len(shards), "shards") if shards else ():
            names += _take_shard(opened, role, shard, web.min_size)
        intake = replace(summarise(opened, role, list(dict.fromkeys(names)), stored_before), unfiled=len(unfiled))
        record_run(db, "import", {"path": path.resolve(), "role": role}, intake)
        if not why_empty(intake) and not any(failure.reason in _MAY_CHANGE for failure in intake.failures):
            opened.remember(f"import {path.resolve()}", _state(opened, listing))
    if cause := why_empty(intake):
        raise InputError(cause)
    return intake


def _state(workspace: Workspace, listing: str) -> str:
    """While this stays the same, another import would find nothing to do."""
    return f"{listing} {count_files(workspace.root)}"


def _names(offered: list[Candidate]) -> list[str]:
    return list(dict.fromkeys(candidate.category for candidate in offered))


def _add(db: Database, role: Role, offered: list[Candidate], descriptions: dict[str, str]) -> list[str]:
    names = _names(offered)
    with db.atomic():
        if role is Role.TRAIN:
            candidates.add_categories(db, (Category(name, description=descriptions.get(name)) for name in names))
        candidates.add_candidates(db, role, offered)
    return names


def _take_files(
    workspace: Workspace, role: Role, files: Iterable[tuple[Candidate, str | None]], min_size: int, progress: Progress
) -> None:
    """A file whose size and time are as they were is not read again."""
    known = candidates.stamps(workspace.db, role)
    changed = {}
    for file, stamp in files:
        earlier, stored = known.get((file.category, file.origin), (None, ""))
        if stamp is None or stamp != earlier or not os.path.isfile(f"{workspace.root}/{stored}"):
            changed[file.category, file.origin] = stamp
    outcomes = map_on_all_cores(partial(_store_file, workspace.root, min_size), (origin for _, origin in changed))
    shown = progress.track(outcomes, "Importing", len(changed))
    for block in in_blocks(zip(changed.items(), shown, strict=True), _SAVED_TOGETHER):
        with workspace.db.atomic():
            for (key, stamp), outcome in block:
                candidates.record_outcome(workspace.db, role, *key, outcome, stamp)


def _store_file(root: Path, min_size: int, origin: str) -> StoredImage | Rejected:
    return store(root, read_capped(Path(origin)), min_size)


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
