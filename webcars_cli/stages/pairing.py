"""Fingerprinting new pictures, and finding their copies among all that the workspace holds."""

from functools import partial

import numpy as np
from sqlite_utils import Database

from ..imaging.fingerprint import SIDE, as_frames, fingerprint
from ..imaging.matching import KEY, FrameIndex, are_twins, frame_keys
from ..imaging.phash import SHORT_BYTES
from ..parallel import THREADS, in_blocks, map_ahead, map_on_all_cores
from ..progress import Progress
from ..store import fingerprints
from ..store.files import read_stored
from ..store.workspace import Workspace

_TOGETHER = 512
_MATCHED_TOGETHER = 128


def hash_new(workspace: Workspace, progress: Progress) -> None:
    db, root, new = workspace.db, workspace.root, fingerprints.unhashed(workspace.db)
    found = map_on_all_cores(partial(read_stored, root, fingerprint), [path for _, path in new])
    shown = progress.track(found, "Hashing", len(new))
    for block in in_blocks(zip(new, shown, strict=True), _TOGETHER):
        keys = iter(frame_keys(as_frames(b"".join(value.frames for _, value in block))))
        with db.atomic():
            for (sha256, path), (frames, content_pixels) in block:
                own_keys = b"".join(next(keys).tobytes() for _ in as_frames(frames))
                fingerprints.save(db, sha256, content_pixels, (root / path).stat().st_size, own_keys, frames)


def pair_new(db: Database, progress: Progress) -> None:
    if (first := fingerprints.first_unmatched(db)) is None:
        return
    keys, owners = _keys_less_twins(db, first)
    places = np.arange(len(owners)) - np.searchsorted(owners, owners)  # of each key among its picture's

    def frames(rows: np.ndarray) -> np.ndarray:
        packed = fingerprints.frames_of(db, owners[rows].tolist())
        starts = zip(owners[rows].tolist(), (places[rows] * SIDE**2).tolist(), strict=True)
        return as_frames(b"".join(packed[owner][start : start + SIDE**2] for owner, start in starts))

    if len(new := np.flatnonzero(owners >= first)):
        index, blocks = FrameIndex(keys, owners), np.array_split(new, len(new) // _MATCHED_TOGETHER + 1)
        # This thread reads the database, while the others search and align, a block each.
        with progress.task("Matching", int((places[new] == 0).sum())) as advance:
            proposed = map_ahead(
                lambda job: index.propose(*job), ((rows, frames(rows)) for rows in blocks), THREADS + 1
            )
            jobs = ((found, frames(found.query), frames(found.target)) for found in proposed)
            for rows, pairs in zip(blocks, map_ahead(lambda job: index.confirm(*job), jobs, THREADS + 1), strict=True):
                fingerprints.save_pairs(db, pairs, int(owners[rows[-1]]) - 1)
                advance(int((places[rows] == 0).sum()))
    fingerprints.save_pairs(db, (), fingerprints.last_id(db))


def _keys_less_twins(db: Database, first_new: int) -> tuple[np.ndarray, np.ndarray]:
    """Every key and its picture's id. Setting twins aside keeps thousands of copies from making millions of pairs."""
    first_with: dict[tuple[bytes, int], tuple[int, bytes]] = {}
    searched, twins = [], []
    for number, keys in fingerprints.searched_keys(db):
        earlier, its_keys = first_with.setdefault((keys[:SHORT_BYTES], len(keys)), (number, keys))
        if first_new <= number != earlier and are_twins(np.frombuffer(keys, KEY), np.frombuffer(its_keys, KEY)):
            twins.append((number, earlier))
        else:
            searched.append((number, keys))
    fingerprints.save_twins(db, twins)
    owners = np.repeat([number for number, _ in searched], [len(keys) // KEY.itemsize for _, keys in searched] or 0)
    return np.frombuffer(b"".join(keys for _, keys in searched), KEY), owners
