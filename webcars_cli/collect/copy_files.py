"""Copying the user's pictures into the store, without reading again the files that have not changed."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from ..choices import Role
from ..errors import Rejected
from ..imaging.decode import ALL_FORMATS, read_capped
from ..imaging.probe import probe_image
from ..parallel import in_blocks, map_ahead, map_on_all_cores
from ..progress import Progress
from ..readers.datasets import Packed
from ..reasons import Reason
from ..records import Candidate, Category
from ..store import candidates
from ..store.edits.imports import add_offers
from ..store.files import StoredImage, store_image
from ..store.workspace import Workspace

SAVED_TOGETHER = 1024


def add_rows(workspace: Workspace, role: Role, import_id: int, offered: Sequence[Candidate]) -> None:
    with workspace.db.atomic():
        if role is Role.TRAIN:
            candidates.add_categories(workspace.db, map(Category, dict.fromkeys(one.category for one in offered)))
        candidates.add_or_correct(workspace.db, role, offered)
        add_offers(workspace.db, role, import_id, offered)


def copy_files(
    workspace: Workspace,
    role: Role,
    files: list[Candidate],
    stamps: list[str | None],
    min_size: int,
    progress: Progress,
) -> bool:
    """Store each file whose stamp is new. Return False if one was unreadable, since permissions may change unseen."""
    db, known, changed = workspace.db, candidates.stamps(workspace.db, role), {}
    for file, stamp in zip(files, stamps, strict=True):
        if stamp is None or stamp != known.get((file.category, file.origin)):
            changed[file.category, file.origin] = stamp
    outcomes = map_on_all_cores(partial(_store_file, workspace.root, min_size), (origin for _, origin in changed))
    shown, all_read = progress.track(outcomes, "Importing", len(changed)), True
    for block in in_blocks(zip(changed.items(), shown, strict=True), SAVED_TOGETHER):
        with db.atomic():
            for (key, stamp), outcome in block:
                candidates.record_outcome(db, role, *key, outcome, stamp)
                all_read &= not (isinstance(outcome, Rejected) and outcome.reason == Reason.UNREADABLE)
    return all_read


def copy_packed(
    workspace: Workspace, role: Role, import_id: int, packed: Iterable[Packed], min_size: int
) -> Iterator[Candidate]:
    """Store pictures that come with their bytes, and yield each one's candidate."""
    stored = map_ahead(lambda sample: (sample[0], store(workspace.root, sample[1], min_size)), packed)
    for block in in_blocks(stored, SAVED_TOGETHER):
        with workspace.db.atomic():
            add_rows(workspace, role, import_id, [candidate for candidate, _ in block])
            for candidate, outcome in block:
                candidates.record_outcome(workspace.db, role, candidate.category, candidate.origin, outcome)
        yield from (candidate for candidate, _ in block)


def store(
    root: Path, body: bytes | Rejected, min_size: int = 0, formats: Sequence[str] = ALL_FORMATS
) -> StoredImage | Rejected:
    if isinstance(body, Rejected):
        return body
    try:
        return store_image(root, body, probe_image(body, min_size, formats))
    except Rejected as failure:
        return failure


def _store_file(root: Path, min_size: int, origin: str) -> StoredImage | Rejected:
    return store(root, read_capped(Path(origin)), min_size)
