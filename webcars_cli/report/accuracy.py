"""The trained classifier's accuracy on the test set."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from functools import partial
from statistics import fmean
from typing import Any

from ..choices import Purpose, Role, Stage
from ..classify import read_classifier
from ..duplicates import dedupe_if_stale, neighbours_of
from ..errors import NotReadyError
from ..progress import SILENT, Progress
from ..readers.rows import known_spelling
from ..state import freshness
from ..state.damage import repairing
from ..store import candidates, copies, fingerprints, gallery
from ..store.marks import current_marks
from ..store.runs import last_run, record_run, require_training
from ..store.workspace import Location, Workspace, open_workspace


@dataclass(frozen=True)
class CategoryAccuracy:
    category: str
    pictures: int
    accuracy: float


@dataclass(frozen=True)
class Confusion:
    category: str
    predicted: str
    pictures: int
    examples: list[str]  # the hashes of a few


@dataclass(frozen=True)
class AccuracyReport:
    accuracy: float
    pictures: int
    categories: list[CategoryAccuracy]
    left_out: dict[str, int]
    confusions: list[Confusion]  # the commonest first


def report_accuracy(workspace: Location, *, device: str = "auto", progress: Progress = SILENT) -> AccuracyReport:
    """Top-1 accuracy on the test split and the test set, less any image that the model has seen a copy of."""
    with open_workspace(workspace) as opened:
        require_training(opened.db)
        return repairing(opened, partial(_report, opened, device, progress))


def current_accuracy(workspace: Workspace, device: str, progress: Progress) -> dict[str, Any]:
    """Return the last report's fields, measuring again first if it is stale."""
    earlier = last_run(workspace.db, Stage.ACCURACY)
    if earlier and not freshness.changes(workspace, Stage.ACCURACY) and "confusions" in earlier.result:
        return earlier.result
    return asdict(_report(workspace, device, progress))


def _report(workspace: Workspace, device: str, progress: Progress) -> AccuracyReport:
    dedupe_if_stale(workspace, progress)
    if not candidates.has_tests(workspace.db):
        raise NotReadyError("There is no test set. Import data with a test split, or PATH --as test.")
    classifier = read_classifier(workspace.root, progress).load(device, progress)
    tests, left_out = leak_free_tests(workspace, set(classifier.categories))
    logits = classifier.outputs_of_stored(workspace.root, [(sha256, path) for _, sha256, path in tests]).logits
    predicted = [classifier.categories[label] for label in logits.argmax(axis=1)]
    outcomes: dict[str, list[bool]] = defaultdict(list)
    missed: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (category, sha256, _), label in zip(tests, predicted, strict=True):
        outcomes[category].append(label == category)
        if label != category:
            missed[category, label].append(sha256)
    commonest = sorted(missed.items(), key=lambda item: -len(item[1]))
    report = AccuracyReport(
        accuracy=sum(map(sum, outcomes.values())) / len(tests),
        pictures=len(tests),
        categories=[CategoryAccuracy(name, len(rights), fmean(rights)) for name, rights in outcomes.items()],
        left_out=left_out,
        confusions=[Confusion(*pair, len(hashes), hashes[:4]) for pair, hashes in commonest],
    )
    record_run(workspace.db, Stage.ACCURACY, {}, report, freshness.inputs(workspace, Stage.ACCURACY))
    return report


def leak_free_tests(
    workspace: Workspace, known: set[str], split: str = "test"
) -> tuple[list[tuple[str, str, str]], dict[str, int]]:
    """Return (category, sha256, stored path) of the test images that count, and why the others do not."""
    db = workspace.db
    known = known & (candidates.taught_categories(db) or known)
    neighbours, learnt = neighbours_of(fingerprints.pairs(db)), copies.trained_nodes(db)
    hashed = [*copies.best_first(db, Role.TEST), *(one for one in copies.best_first(db, Role.TRAIN) if one.held_in)]
    seen = {test.sha256 for test in hashed if learnt & {test.node, *neighbours.get(test.node, ())}}
    tests, left_out, marks = [], Counter[str](), current_marks(db, Purpose.REVIEW)
    for name, sha256, path in candidates.stored_tests(db, split):
        # The user's corrections count. The model's own do not: it would be marking its own answers.
        mark = marks.get((name, gallery.copy_group(db, sha256))) if marks else None
        if mark and mark.good is False and not mark.moved_to:
            left_out["that you dropped"] += 1
        elif (category := known_spelling((mark and mark.moved_to) or name, known)) not in known:
            left_out["in a category that the model does not know"] += 1
        elif sha256 in seen:
            left_out["with a copy in training (train again to count them)"] += 1
        else:
            tests.append((category, sha256, path))
    if not tests:
        causes = "; ".join(f"{count:,} {cause}" for cause, count in left_out.items())
        raise NotReadyError(f"No {split} picture can be counted: {causes}.")
    return tests, dict(left_out)
