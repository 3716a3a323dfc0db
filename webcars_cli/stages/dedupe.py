"""Grouping copies, and finding what is already in a reference or the test set."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlite_utils import Database

from ..choices import Role, Stage
from ..errors import InputError
from ..imaging.grouping import choose_leaders, neighbours_of
from ..parallel import one_blas_thread
from ..progress import SILENT, Progress
from ..reasons import Reason
from ..store import candidates, copies, damage, fingerprints, references
from ..store.references import Reference
from ..store.runs import record_run
from ..store.workspace import Location, Workspace, as_paths, open_workspace
from . import freshness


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
    damage.restore(workspace)
    if freshness.changes(workspace, Stage.DEDUPE):
        _dedupe(workspace, [], progress)


def _dedupe(workspace: Workspace, named: list[Path], progress: Progress) -> None:
    # These load numpy, which a stage with nothing to check does not need.
    from ..own_process import call_in_own_process
    from .hashing import hash_new
    from .pairing import match_new
    from .references import take_in, unchecked_references

    db = workspace.db
    damage.restore(workspace)
    with one_blas_thread():
        for path in dict.fromkeys([*named, *freshness.unread_references(workspace)]):
            take_in(workspace, path, progress)
        damage.repairing(workspace, partial(hash_new, workspace, progress))
        unchecked = unchecked_references(workspace, progress)
    if unchecked or fingerprints.first_unmatched(db) is not None:
        call_in_own_process(match_new, workspace.root, unchecked, progress=progress)
    if freshness.changes(workspace, Stage.DEDUPE):
        rows = list(_grouped(db))
        with db.atomic():
            copies.save_copies(db, rows)
            record_run(db, Stage.DEDUPE, {}, _summary(db), freshness.inputs(workspace, Stage.DEDUPE))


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
                exclusions.setdefault(leaders[node], (Reason.IN_TEST_SET, test.sha256))
    for node, name in references.matched_nodes(db).items():
        if node in leaders:
            exclusions.setdefault(leaders[node], (Reason.IN_REFERENCE, name))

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
        near_copies=fates[Reason.COPY],
        in_reference=fates[Reason.IN_REFERENCE],
        in_test_set=fates[Reason.IN_TEST_SET],
        blank=fates[Reason.BLANK],
        placeholders=fates[Reason.PLACEHOLDER],
        references=references.list_references(db),
    )
