"""Grouping copies, and finding what is already in a reference or the test set."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from sqlite_utils import Database

from ..choices import Role
from ..errors import InputError
from ..imaging.grouping import choose_leaders, neighbours_of
from ..progress import SILENT, Progress
from ..store import candidates, copies, fingerprints, references
from ..store.references import Reference
from ..store.runs import last_run, ran_with, record_run, revisions
from ..store.workspace import Location, Workspace, as_paths, open_workspace


@dataclass(frozen=True)
class DedupeResult:
    pictures: int  # distinct training files
    identical: int  # further origins whose bytes are the same as another's
    near_copies: int
    in_reference: int
    in_test_set: int
    blank: int
    placeholders: int
    references: list[Reference]


def dedupe(
    workspace: Location,
    against: Location | Iterable[Location] = (),
    *,
    forget: Location | Iterable[Location] = (),
    progress: Progress = SILENT,
) -> DedupeResult:
    """Group copies among the training pictures, and mark those in the test set or a reference.

    The workspace remembers the references in `against` and WEBCARS_IMAGENET, until told to `forget` them.
    """
    named = [path.resolve() for path in as_paths(against)]
    with open_workspace(workspace, create=any(path.exists() for path in named)) as opened:  # to index before a crawl
        for path in as_paths(forget):
            if not references.forget_reference(opened.db, str(path.resolve())):
                raise InputError(f"{path} is not one of this workspace's references. `webcars status` lists them.")
        _dedupe(opened, named, progress)
        return _summary(opened.db)


def dedupe_unchecked(workspace: Workspace, progress: Progress) -> None:
    """For later stages: returns at once if nothing has changed."""
    if _unread_references(workspace.db) or not _is_current(workspace.db):
        _dedupe(workspace, [], progress)


def _dedupe(workspace: Workspace, named: list[Path], progress: Progress) -> None:
    # These load numpy and faiss, which a stage with nothing to check does not need.
    from threadpoolctl import threadpool_limits

    from .pairing import hash_new, pair_new
    from .references import check_against, take_in

    db = workspace.db
    with threadpool_limits(1, "blas"):  # the work is shared out by blocks, and BLAS's own threads would only spin
        for path in dict.fromkeys([*named, *_unread_references(db)]):
            take_in(workspace, path, progress)
        hash_new(workspace, progress)
        pair_new(db, progress)
        for reference in references.list_references(db):
            check_against(workspace, reference, progress)
    if not _is_current(db):
        rows = list(_grouped(db))
        with db.atomic():
            copies.save_copies(db, rows)
            record_run(db, "dedupe", _inputs(db), _summary(db))


def _unread_references(db: Database) -> list[Path]:
    complete = {Path(known.path): known.complete for known in references.list_references(db)}
    if imagenet := os.environ.get("WEBCARS_IMAGENET"):
        complete.setdefault(Path(imagenet).expanduser().resolve(), False)
    return [path for path, done in complete.items() if not done]


def _inputs(db: Database) -> dict[str, int]:
    return revisions(db, "train", "test", "references")


def _is_current(db: Database) -> bool:
    return ran_with(last_run(db, "dedupe"), _inputs(db))


def _grouped(db: Database) -> Iterator[copies.Row]:
    training = copies.hashed(db, Role.TRAIN)
    best_of: dict[int, str] = {}
    for picture in training:
        if not picture.void:
            best_of.setdefault(picture.node, picture.sha256)
    neighbours = neighbours_of(fingerprints.pairs(db))
    leaders = choose_leaders(list(best_of), neighbours)

    # A match of any member excludes its whole group: they are one photo.
    exclusions: dict[int, tuple[str, str]] = {}
    for test in copies.hashed(db, Role.TEST):
        for node in (test.node, *neighbours.get(test.node, ())):
            if node in leaders:
                exclusions.setdefault(leaders[node], ("in-test-set", test.sha256))
    for node, name in references.matched_nodes(db).items():
        if node in leaders:
            exclusions.setdefault(leaders[node], ("in-reference", name))

    for sha256, node, void in training:
        if void:
            yield sha256, sha256, void, None
        else:
            excluded, excluded_as = exclusions.get(leaders[node], (None, None))
            yield sha256, best_of[leaders[node]], excluded, excluded_as


def _summary(db: Database) -> DedupeResult:
    fates = Counter(dict(copies.count_fates(db)))
    return DedupeResult(
        pictures=fates.total(),
        identical=candidates.count_stored(db, Role.TRAIN) - fates.total(),
        near_copies=fates["copy"],
        in_reference=fates["in-reference"],
        in_test_set=fates["in-test-set"],
        blank=fates["blank"],
        placeholders=fates["placeholder"],
        references=references.list_references(db),
    )
