"""Fingerprinting new images, and measuring their flaws from the same decode."""

from functools import partial

from ..imaging.fingerprint import as_frames, fingerprint_and_flaws
from ..parallel import in_blocks, map_on_all_cores
from ..progress import Progress
from ..store import fingerprints, flaws
from ..store.files import read_stored
from ..store.workspace import Workspace
from .keys import frame_keys

_TOGETHER = 512


def hash_new(workspace: Workspace, progress: Progress) -> None:
    db, root, new = workspace.db, workspace.root, fingerprints.unhashed(workspace.db)
    found = map_on_all_cores(partial(read_stored, root, fingerprint_and_flaws), [path for _, path in new])
    shown = progress.track(found, "Hashing", len(new))
    for block in in_blocks(zip(new, shown, strict=True), _TOGETHER):
        keys = iter(frame_keys(as_frames(b"".join(value.frames for _, (value, _) in block))))
        with db.atomic():
            for (sha256, path), ((frames, content_pixels), _) in block:
                own_keys = b"".join(next(keys).tobytes() for _ in as_frames(frames))
                fingerprints.save(db, sha256, content_pixels, (root / path).stat().st_size, own_keys, frames)
            flaws.add_flaws(db, [(sha256, flaw) for (sha256, _), (_, own) in block for flaw in own])
