"""Copying the user's files into the store, without reading again those that have not changed."""

import hashlib
import marshal
from functools import partial
from pathlib import Path

from ..choices import Role
from ..errors import Rejected
from ..imaging.decode import read_capped
from ..imaging.probe import probe_image
from ..parallel import in_blocks, map_on_all_cores
from ..progress import Progress
from ..readers.local import file_stamp
from ..reasons import Reason
from ..records import Candidate
from ..store import candidates
from ..store.files import StoredImage, store_image
from ..store.runs import revision
from ..store.workspace import Workspace

SAVED_TOGETHER = 1024


def copy_files(workspace: Workspace, role: Role, files: list[Candidate], min_size: int, progress: Progress) -> None:
    db, stamps = workspace.db, [file_stamp(file.origin) for file in files]
    # The same files, with the same sizes and times, and nothing changed since: then even the rows need no look.
    listing = hashlib.sha256(marshal.dumps([role.value, min_size, list(map(tuple, files)), stamps], 2)).hexdigest()
    note = f"imported {role} {files[0].origin}"

    def state() -> str:
        return f"{listing} {revision(db, role)} {revision(db, 'credits')}"

    if workspace.preference(note) == state():
        return
    with db.atomic():
        candidates.add_or_correct(db, role, files)
    known, changed = candidates.stamps(db, role), {}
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
    if all_read:  # permissions can change while a file's size and time do not
        workspace.set_preference(note, state())


def store(root: Path, body: bytes | Rejected, min_size: int = 0) -> StoredImage | Rejected:
    if isinstance(body, Rejected):
        return body
    try:
        return store_image(root, body, probe_image(body, min_size))
    except Rejected as failure:
        return failure


def _store_file(root: Path, min_size: int, origin: str) -> StoredImage | Rejected:
    return store(root, read_capped(Path(origin)), min_size)
