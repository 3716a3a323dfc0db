"""Finding the copies of new images, among all that the workspace holds and in its references."""

from pathlib import Path

import numpy as np
from sqlite_utils import Database

from ..imaging.fingerprint import SIDE, as_frames
from ..imaging.phash import HASH_BYTES, RECIPE, SHORT_BYTES
from ..parallel import THREADS, map_ahead
from ..progress import Progress
from ..store import fingerprints, references
from ..store.references import Checked
from ..store.workspace import open_workspace
from .keys import KEY, are_twins
from .reference_index import ReferenceIndex, reading_index

_MATCHED_TOGETHER = 128


def match_new(root: Path, indexes: dict[str, Path], progress: Progress) -> None:
    """This loads faiss, so call it in a process of its own. `indexes` gives each reference's file."""
    with open_workspace(root, write=False) as opened:  # the caller holds the writer's lock
        _pair_new(opened.db, progress)
        for reference, file in indexes.items():
            _check_against(opened.db, reference, file, progress)


def _pair_new(db: Database, progress: Progress) -> None:
    from .matching import FrameIndex

    if (first := fingerprints.first_unmatched(db)) is None:
        return
    keys, owners = _keys_less_twins(db, first)
    places = np.arange(len(owners)) - np.searchsorted(owners, owners)  # of each key among its image's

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
    """Return every key and its image's id, less twins, so that thousands of copies make few pairs."""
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


def _check_against(db: Database, reference: str, file: Path, progress: Progress) -> None:
    """Check the images that this edition of the index has not seen."""
    with reading_index(file, RECIPE) as index:
        edition, lookup = index.about("edition"), _Lookup(index)
        done = references.check_progress(db, reference).done_for(edition)
        blocks = fingerprints.frames_after(db, done, _MATCHED_TOGETHER)
        with progress.task("Checking the reference", fingerprints.last_id(db) - done) as advance:
            for through, found in map_ahead(lambda block: (block[-1][0], lookup.nearest(block)), blocks, THREADS + 1):
                matches = [(number, lookup.name(target)) for number, target in found]
                references.save_matches(db, reference, matches, done, Checked(edition, through))
                advance(through - done)
                done = through


class _Lookup:
    def __init__(self, index: ReferenceIndex) -> None:
        from .matching import HashIndex

        self._index = index
        self._blocks, packed = zip(*index.blocks(), strict=True)
        self._starts = np.cumsum([0, *(len(hashes) // HASH_BYTES for hashes in packed)])
        self._hashes = HashIndex(np.frombuffer(b"".join(packed), np.uint8).reshape(-1, HASH_BYTES))

    def nearest(self, images: list[tuple[int, bytes]]) -> list[tuple[int, int]]:
        """Return each image's id with the place of its nearest match, if it has one."""
        owners = np.array([number for number, frames in images for _ in as_frames(frames)], int)
        found = self._hashes.near(as_frames(b"".join(frames for _, frames in images)))
        found = found.first_of_each(owners[found.query])
        return list(zip(owners[found.query].tolist(), found.target.tolist(), strict=True))

    def name(self, place: int) -> str:
        block = np.searchsorted(self._starts, place, side="right") - 1
        return self._index.names(self._blocks[block])[place - self._starts[block]]
