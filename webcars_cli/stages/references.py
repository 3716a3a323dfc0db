"""Indexing each reference, and checking a workspace's pictures against the index."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..imaging.fingerprint import as_frames, frames_or_nothing
from ..imaging.phash import HASH_BYTES, RECIPE, target_hashes
from ..parallel import THREADS, in_blocks, map_ahead, map_on_all_cores
from ..progress import Progress
from ..sources.reference import Part, reference_parts
from ..store import fingerprints, references
from ..store.reference_index import ReferenceIndex, index_file_for, reading_index, writing_index
from ..store.references import Checked, Reference
from ..store.runs import revise
from ..store.workspace import Workspace

_SAVED_TOGETHER = 1024  # pictures: the most that a kill can lose
_CHECKED_TOGETHER = 128


def take_in(workspace: Workspace, path: Path, progress: Progress) -> None:
    """Remember a reference, and bring its index up to date."""
    db, file = workspace.db, index_file_for(path)
    reference = Reference(str(path), 0, False, str(file))
    is_new = reference.path not in {known.path for known in references.list_references(db)}
    parts = [] if file == path else list(reference_parts(path, skip=workspace.root))
    try:
        if parts:
            references.save_reference(db, reference)  # from now on nothing passes for checked until the index is whole
            _build(file, parts, progress)
        pictures, edition = 0, None
        if parts or (file.is_file() and (file == path or not is_new)):
            with reading_index(file, RECIPE) as index:
                pictures, edition = index.count_pictures(), index.about("edition")
        if not pictures:
            raise InputError(
                f"The reference {path} is not a folder with pictures in it, an archive of them, or an index."
                + ("" if is_new else " Put it back, or drop it with `webcars dedupe --forget PATH`.")
            )
    except InputError:
        if is_new:
            references.forget_reference(db, reference.path)
        raise
    with db.atomic():
        references.save_reference(db, replace(reference, pictures=pictures, complete=True))
        if references.checked(db, reference.path).edition != edition:
            revise(db, "references")  # so that a stop before the check leaves it still to do


def check_against(workspace: Workspace, reference: Reference, progress: Progress) -> None:
    """Check the pictures that this edition of the index has not seen."""
    db, last = workspace.db, fingerprints.last_id(workspace.db)
    earlier = references.checked(db, reference.path)
    file = Path(reference.index_file or "")
    if not file.is_file():
        if earlier.through == last:
            return
        take_in(workspace, Path(reference.path), progress)  # the cache was emptied, or is another machine's
        file = index_file_for(Path(reference.path))
    with reading_index(file, RECIPE) as index:
        edition = index.about("edition")
        done = earlier.through if edition == earlier.edition else 0
        if done == last:
            return
        lookup = _Lookup(index)
        blocks = fingerprints.frames_after(db, done, _CHECKED_TOGETHER)
        with progress.task("Checking the reference", last - done) as advance:
            for through, found in map_ahead(lambda block: (block[-1][0], lookup.nearest(block)), blocks, THREADS + 1):
                matches = [(number, lookup.name(target)) for number, target in found]
                references.save_matches(db, reference.path, matches, done, Checked(edition, through))
                advance(through - done)
                done = through


def _build(file: Path, parts: list[Part], progress: Progress) -> None:
    with writing_index(file) as index:
        files_read = index.start(RECIPE, [(part.name, part.stamp) for part in parts])
        unread = [part for part in parts if part.name in files_read]
        asked: deque[tuple[str, str]] = deque()  # (part, name) of the pictures being hashed

        def pictures() -> Iterator[bytes | Path]:
            for part in unread:
                counted = 0
                for name, picture in part.pictures(skip=files_read[part.name]):
                    asked.append((part.name, name))
                    size = len(picture) if isinstance(picture, bytes) else part.size // len(part.loose or [0])
                    advance(step := min(size, part.size - counted))
                    counted += step
                    yield picture
                advance(part.size - counted)

        with progress.task("Indexing the reference", sum(part.size for part in unread), "bytes") as advance:
            hashed = ((*asked.popleft(), frames) for frames in map_on_all_cores(frames_or_nothing, pictures()))
            for part, of_part in groupby(hashed, lambda picture: picture[0]):
                for block in in_blocks(of_part, _SAVED_TOGETHER):
                    hashes = target_hashes(as_frames(b"".join(frames for _, _, frames in block)))
                    names = [name for _, name, frames in block for _ in as_frames(frames)]
                    index.add(part, len(block), names, hashes.tobytes())
                index.finish([part])
        index.finish(files_read)  # also those that held no picture


class _Lookup:
    def __init__(self, index: ReferenceIndex) -> None:
        from ..imaging.matching import HashIndex  # loads faiss

        self._index = index
        self._blocks, packed = zip(*index.blocks(), strict=True)
        self._starts = np.cumsum([0, *(len(hashes) // HASH_BYTES for hashes in packed)])
        self._hashes = HashIndex(np.frombuffer(b"".join(packed), np.uint8).reshape(-1, HASH_BYTES))

    def nearest(self, pictures: list[tuple[int, bytes]]) -> list[tuple[int, int]]:
        """Each picture's id with the place of its nearest match, if it has one."""
        owners = np.array([number for number, frames in pictures for _ in as_frames(frames)], int)
        found = self._hashes.near(as_frames(b"".join(frames for _, frames in pictures)))
        found = found.first_of_each(owners[found.query])
        return list(zip(owners[found.query].tolist(), found.target.tolist(), strict=True))

    def name(self, place: int) -> str:
        block = np.searchsorted(self._starts, place, side="right") - 1
        return self._index.names(self._blocks[block])[place - self._starts[block]]
