"""The trained classifier's accuracy on the test set."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean

from ..choices import Role
from ..errors import NotReadyError
from ..imaging.grouping import neighbours_of
from ..progress import SILENT, Progress
from ..sources.tables import known_spelling
from ..store import candidates, copies, fingerprints
from ..store.runs import record_run, require_training
from ..store.workspace import Location, Workspace, open_workspace
from .classifier import load_classifier
from .dedupe import dedupe_unchecked


@dataclass(frozen=True)
class CategoryAccuracy:
    category: str
    pictures: int
    accuracy: float


@dataclass(frozen=True)
class AccuracyReport:
    accuracy: float
    pictures: int
    categories: list[CategoryAccuracy]
    left_out: dict[str, int]


def report_accuracy(workspace: Location, *, device: str = "auto", progress: Progress = SILENT) -> AccuracyReport:
    """Top-1 accuracy on the pictures imported as `test`, less any that the model has seen a copy of."""
    with open_workspace(workspace) as opened:
        trained = require_training(opened.db)
        if not candidates.has_stored(opened.db, Role.TEST):
            raise NotReadyError("There is no test set. Add one with `webcars import PATH --as test`.")
        dedupe_unchecked(opened, progress)
        classifier = load_classifier(workspace, device=device, progress=progress)
        tests, left_out = _fair_tests(opened, set(classifier.categories))
        predicted = classifier.label_stored(opened.root, [(sha256, path) for _, sha256, path in tests])
        outcomes: dict[str, list[bool]] = defaultdict(list)
        for (category, _, _), label in zip(tests, predicted, strict=True):
            outcomes[category].append(label == category)
        report = AccuracyReport(
            accuracy=sum(map(sum, outcomes.values())) / len(tests),
            pictures=len(tests),
            categories=[CategoryAccuracy(name, len(rights), fmean(rights)) for name, rights in outcomes.items()],
            left_out=left_out,
        )
        record_run(opened.db, "report accuracy", {"train_run": trained.id}, report)
        return report


def _fair_tests(workspace: Workspace, known: set[str]) -> tuple[list[tuple[str, str, str]], dict[str, int]]:
    neighbours, learnt = neighbours_of(fingerprints.pairs(workspace.db)), copies.learnt_nodes(workspace.db)
    hashed = copies.hashed(workspace.db, Role.TEST)
    seen = {test.sha256 for test in hashed if learnt & {test.node, *neighbours.get(test.node, ())}}
    tests, left_out = [], Counter[str]()
    for name, sha256, path in candidates.pictures(workspace.db, Role.TEST):
        if (category := known_spelling(name, known)) not in known:
            left_out["in a category that the model does not know"] += 1
        elif sha256 in seen:
            left_out["with a copy in training (train again to count them)"] += 1
        else:
            tests.append((category, sha256, path))
    if not tests:
        causes = "; ".join(f"{count:,} {cause}" for cause, count in left_out.items())
        raise NotReadyError(f"No test picture can be counted: {causes}.")
    return tests, dict(left_out)
