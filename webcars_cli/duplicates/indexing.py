"""Indexing each reference."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from ..errors import InputError
from ..imaging.fingerprint import as_frames, frames_or_nothing
from ..imaging.phash import RECIPE, target_hashes
from ..parallel import in_blocks, map_on_all_cores
from ..progress import Progress
from ..readers.references import Part, reference_parts
from ..store import fingerprints, references
from ..store.references import Reference
from ..store.runs import bump_revision
from ..store.workspace import Workspace
from .reference_index import index_file_for, is_whole, reading_index, writing_index

_SAVED_TOGETHER = 1024  # images: the most that a kill can lose


def index_reference(workspace: Workspace, path: Path, progress: Progress) -> None:
    """Remember a reference, and bring its index up to date."""
    db, file = workspace.db, index_file_for(path)
    reference = Reference(str(path), 0, False, str(file))
    is_new = reference.path not in {known.path for known in references.list_references(db)}
    parts = [] if file == path else list(reference_parts(path, skip=workspace.root))
    try:
        if parts:
            references.save_reference(db, reference)  # from now on nothing passes for checked until the index is whole
            _build(file, parts, progress)
        images, edition = 0, None
        if parts or (file.is_file() and (file == path or not is_new)):
            with reading_index(file, RECIPE) as index:
                images, edition = index.count_images(), index.about("edition")
        if not images:
            raise InputError(
                f"The reference {path} is not a folder with pictures in it, an archive of them, or an index."
                + ("" if is_new else " Put it back, or drop it with `webcars dedupe --forget PATH`.")
            )
    except InputError:
        if is_new:
            references.forget_reference(db, reference.path)
        raise
    with db.atomic():
        references.save_reference(db, replace(reference, pictures=images, complete=True))
        if references.check_progress(db, reference.path).edition != edition:
            bump_revision(db, "references")  # so that a stop before the check leaves it still to do


def unchecked_references(workspace: Workspace, progress: Progress) -> dict[str, Path]:
    """Return the index file of each reference that some images have yet to be checked against, by its path."""
    db, last, unchecked = workspace.db, fingerprints.last_id(workspace.db), {}
    for reference in references.list_references(db):
        earlier, file = references.check_progress(db, reference.path), Path(reference.index_file or "")
        if not is_whole(file):
            if earlier.through == last:
                continue
            index_reference(workspace, Path(reference.path), progress)  # the cache is empty, damaged or elsewhere
            file = index_file_for(Path(reference.path))
        with reading_index(file, RECIPE) as index:
            if last != earlier.done_for(index.about("edition")):
                unchecked[reference.path] = file
    return unchecked


def _build(file: Path, parts: list[Part], progress: Progress) -> None:
    with writing_index(file) as index:
        files_read = index.start(RECIPE, [(part.name, part.stamp) for part in parts])
        unread = [part for part in parts if part.name in files_read]
        asked: deque[tuple[str, str]] = deque()  # (part, name) of the images being hashed

        def images() -> Iterator[bytes | Path]:
            for part in unread:
                counted = 0
                for name, image in part.images(skip=files_read[part.name]):
                    asked.append((part.name, name))
                    size = len(image) if isinstance(image, bytes) else part.size // len(part.loose or [0])
                    advance(step := min(size, part.size - counted))
                    counted += step
                    yield image
                advance(part.size - counted)

        with progress.task("Indexing the reference", sum(part.size for part in unread), "bytes") as advance:
            hashed = ((*asked.popleft(), frames) for frames in map_on_all_cores(frames_or_nothing, images()))
            for part, of_part in groupby(hashed, lambda image: image[0]):
                for block in in_blocks(of_part, _SAVED_TOGETHER):
                    hashes = target_hashes(as_frames(b"".join(frames for _, _, frames in block)))
                    names = [name for _, name, frames in block for _ in as_frames(frames)]
                    index.add(part, len(block), names, hashes.tobytes())
                index.finish([part])
        index.finish(files_read)  # also those that held no image
