"""Grouping copies, and finding what is already in a reference or the test set."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sqlite_utils import Database

from ..errors import InputError, Rejected
from ..imaging.fingerprint import BLANK, fingerprint
from ..imaging.matching import group_copies, nearest_copies
from ..parallel import map_ahead
from ..progress import SILENT, Progress
from ..settings import Role
from ..sources.local import walk_pictures
from ..store import candidates, copies
from ..store.copies import Reference
from ..store.files import read_stored
from ..store.runs import last_run, record_run
from ..store.workspace import Location, Workspace, open_workspace


@dataclass(frozen=True)
class DedupeResult:
    pictures: int  # distinct training files
    identical: int  # further origins whose bytes are the same as another's
    near_copies: int
    in_reference: int
    in_test_set: int
    blank: int
    references: list[Reference]


def dedupe(
    workspace: Location, against: Location | Iterable[Location] = (), *, progress: Progress = SILENT
) -> DedupeResult:
    """Group copies among the training pictures, and mark those in the test set or a reference folder.

    The workspace remembers the folders in `against` and WEBCARS_IMAGENET, and the hashes of their pictures.
    """
    given = against if isinstance(against, Iterable) and not isinstance(against, str) else [against]
    folders = [Path(folder).expanduser().resolve() for folder in given]
    with open_workspace(workspace) as opened:
        db = opened.db
        for folder in dict.fromkeys([*folders, *_unread_references(db)]):
            _hash_reference(opened, folder, progress)
        _hash_stored(opened, progress)
        inputs = copies.inputs_digest(db)
        earlier = last_run(db, "dedupe")
        if earlier and earlier.settings["inputs"] == inputs:
            return _summary(db)
        with db.atomic():
            copies.replace_copies(db, _find_copies(db, progress))
            result = _summary(db)
            record_run(db, "dedupe", {"inputs": inputs}, result)
        return result


def _unread_references(db: Database) -> list[Path]:
    complete = {Path(known.path): known.complete for known in copies.references(db)}
    if imagenet := os.environ.get("WEBCARS_IMAGENET"):
        complete.setdefault(Path(imagenet).expanduser().resolve(), False)
    return [folder for folder, done in complete.items() if not done]


def _hash_stored(workspace: Workspace, progress: Progress) -> None:
    new = copies.unhashed(workspace.db)
    values = map_ahead(lambda picture: read_stored(workspace.root, fingerprint, picture[1]), new)
    for (sha256, _), value in zip(new, progress.track(values, "Hashing", len(new)), strict=True):
        copies.save_fingerprint(workspace.db, sha256, value)


def _hash_reference(workspace: Workspace, folder: Path, progress: Progress) -> None:
    db, reference = workspace.db, str(folder)
    paths = list(walk_pictures(folder, skip=workspace.root))
    if not paths:
        raise InputError(f"The reference {folder} is not a folder with pictures in it. Unpack archives first.")
    known = copies.reference_stamps(db, reference)
    stamps = ((path, f"{(stat := path.stat()).st_size}:{stat.st_mtime_ns}") for path in paths)
    new = [(path, stamp) for path, stamp in stamps if known.get(_name(path, folder)) != stamp]
    copies.save_reference(db, reference, complete=False)
    values = progress.track(map_ahead(_fingerprint_or_none, (p for p, _ in new)), "Hashing reference", len(new))
    for (path, stamp), value in zip(new, values, strict=True):
        copies.save_reference_picture(db, reference, _name(path, folder), stamp, value)
    copies.save_reference(db, reference, complete=True)


def _name(path: Path, folder: Path) -> str:
    return path.relative_to(folder).as_posix().encode(errors="replace").decode()


def _fingerprint_or_none(path: Path) -> bytes | None:
    try:
        return fingerprint(path)
    except Rejected:
        return None


def _find_copies(db: Database, progress: Progress) -> list[tuple[str, str, str | None, str | None]]:
    training = copies.fingerprints(db, Role.TRAIN)
    blank = [sha256 for sha256, value in training if value == BLANK]
    hashes = [sha256 for sha256, value in training if value != BLANK]
    values = [value for _, value in training if value != BLANK]
    leaders = group_copies(values, progress)

    # A match of any member excludes its whole group: they are one photo.
    exclusions: dict[int, tuple[str, str]] = {}
    for reason, named in (
        ("in-test-set", copies.fingerprints(db, Role.TEST)),
        ("in-reference", copies.reference_fingerprints(db)),
    ):
        named = [(name, value) for name, value in named if value != BLANK]
        for picture, match in sorted(nearest_copies(values, [value for _, value in named], progress).items()):
            exclusions.setdefault(leaders[picture], (reason, named[match][0]))

    rows: list[tuple[str, str, str | None, str | None]] = [(sha256, sha256, "blank", None) for sha256 in blank]
    for sha256, leader in zip(hashes, leaders, strict=True):
        excluded, excluded_as = exclusions.get(leader, (None, None))
        rows.append((sha256, hashes[leader], excluded, excluded_as))
    return rows


def _summary(db: Database) -> DedupeResult:
    fates = Counter(dict(copies.count_fates(db)))
    return DedupeResult(
        pictures=fates.total(),
        identical=candidates.count_stored(db, Role.TRAIN) - fates.total(),
        near_copies=fates["copy"],
        in_reference=fates["in-reference"],
        in_test_set=fates["in-test-set"],
        blank=fates["blank"],
        references=copies.references(db),
    )
