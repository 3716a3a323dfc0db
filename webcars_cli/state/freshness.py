"""What each stage reads, and so which stages are stale. Nothing else decides this.

A stage takes `inputs` before it reads them, and records them with its run. It is stale once they differ.
"""

import os
from collections.abc import Callable
from pathlib import Path

from ..choices import ISSUES_FILE, USUAL_FOLDER, Role, Stage
from ..model.weights import is_whole, revision_in_use
from ..ranking import SCORING_VERSION
from ..store import candidates, fingerprints, issues
from ..store.references import list_references
from ..store.runs import Run, last_run, revision
from ..store.workspace import Workspace
from ..writers.output_folder import output_token
from .damage import restorable
from .remembered import load_flags

# "copies" covers the exclusions too, so a reference or test set makes training stale once dedupe finds a match.
READS = {
    Stage.DEDUPE: ("pictures", "test set", "references", "unread references", "restored files", "unmeasured flaws"),
    Stage.TRAIN: (
        *("pictures", "negatives", "examples", "descriptions", "copies", "marks"),
        *("settings", "weights", "scoring code"),
    ),
    Stage.RERANK: ("model", "pictures", "copies", "marks", "licences", "flaws to drop", "settings"),
    Stage.EXPORT: ("verdicts", "credits", "audit", "references", "test set", "training", "settings"),
    Stage.MAP: ("verdicts", "audit"),
    Stage.ACCURACY: ("model", "test set", "test split"),
    Stage.ISSUES: ("verdicts", "flaws", "failures", "test set"),
}
# The stage that makes each of these inputs. Until it has run again, they are about to change.
_MADE_BY = {"copies": Stage.DEDUPE, "model": Stage.TRAIN, "verdicts": Stage.RERANK}
_COUNTERS = {
    **{"pictures": Role.TRAIN, "test set": Role.TEST, "negatives": Role.NEGATIVE, "descriptions": "categories"},
    **{subject: subject for subject in ("references", "copies", "marks", "audit", "credits", "flaws")},
}


def inputs(workspace: Workspace, stage: Stage) -> dict[str, object]:
    """Return a token for each thing that the stage reads, which changes when the thing does."""
    db = workspace.db

    def latest(earlier: Stage) -> Run:
        return last_run(db, earlier) or Run(0, {}, {}, "{}")

    others: dict[str, Callable[[], object]] = {
        "settings": lambda: load_flags(workspace, stage),
        "unread references": lambda: list(map(str, unread_references(workspace))) or None,
        "examples": lambda: revision(db, Role.EXAMPLE) or None,
        "restored files": lambda: bool(restorable(workspace)) or None,
        "scoring code": lambda: SCORING_VERSION,
        "weights": lambda: _weights(last_run(db, Stage.TRAIN)),
        "licences": lambda: revision(db, "credits") if "licenses" in load_flags(workspace, Stage.RERANK) else None,
        "flaws to drop": lambda: revision(db, "flaws") if "drop" in load_flags(workspace, Stage.RERANK) else None,
        "unmeasured flaws": lambda: fingerprints.any_unmeasured(db) or None,
        "test split": lambda: (
            [revision(db, Role.TRAIN), revision(db, "marks")] if candidates.has_test_split(db) else None
        ),
        "failures": lambda: issues.failures_token(db),
        "model": lambda: latest(Stage.TRAIN).id,
        "verdicts": lambda: latest(Stage.RERANK).inputs,
        "training": lambda: training_changes(workspace),
    }
    return {name: revision(db, _COUNTERS[name]) if name in _COUNTERS else others[name]() for name in READS[stage]}


def trial_inputs(workspace: Workspace, weights_revision: str) -> dict[str, object]:
    """As `inputs`, for one of the experiments' trials, which have settings of their own."""
    tokens = {name: revision(workspace.db, _COUNTERS[name]) for name in ("pictures", "test set", "negatives", "copies")}
    return {**tokens, "weights": weights_revision, "scoring code": SCORING_VERSION}


def changes(workspace: Workspace, stage: Stage) -> list[str]:
    """Return the names of the inputs that differ from those of the stage's last run. Empty if it need not run."""
    if (run := last_run(workspace.db, stage)) is None:
        return ["never ran"]
    if not run.inputs:
        return ["an upgrade"]
    changed = [name for name, token in inputs(workspace, stage).items() if run.inputs.get(name) != token]
    return changed if _output_is_there(workspace, stage, run) else [*changed, "output"]


def training_changes(workspace: Workspace) -> list[str]:
    """Return what the model would learn from, and has not yet. The card and the report say so."""
    return [name for name in changes(workspace, Stage.TRAIN) if name != "output"]


def stale_stages(workspace: Workspace) -> dict[Stage, list[str]]:
    """Return in order each stage that is stale or waits on one that is, with the inputs that make it so."""
    stale: dict[Stage, list[str]] = {}
    for stage in Stage:
        if _is_expected(workspace, stage):
            # Most runs of dedupe change no copies, so training is not taken to wait on it.
            awaited = [name for name in READS[stage] if _MADE_BY.get(name) in stale and stage is not Stage.TRAIN]
            causes = changes(workspace, stage) or awaited
            if causes and (stage, causes) != (Stage.TRAIN, ["marks"]):  # they teach at the next rerank, without it
                stale[stage] = causes
    return stale


def unread_references(workspace: Workspace) -> list[Path]:
    complete = {Path(known.path): known.complete for known in list_references(workspace.db)}
    if imagenet := os.environ.get("WEBCARS_IMAGENET"):
        complete.setdefault(Path(imagenet).expanduser().resolve(), False)
    return [path for path, done in complete.items() if not done]


def _is_expected(workspace: Workspace, stage: Stage) -> bool:
    """Return whether the work is unfinished without this stage."""
    return candidates.has_tests(workspace.db) if stage is Stage.ACCURACY else stage is not Stage.ISSUES


def _weights(trained: Run | None) -> str | None:
    """Return the revision that the last training's backbone has now, or had then if it is not here."""
    return (revision_in_use(trained.result["backbone"]) or trained.result["revision"]) if trained else None


def _output_is_there(workspace: Workspace, stage: Stage, run: Run) -> bool:
    if stage is Stage.TRAIN:
        return all(is_whole(workspace.root / run.result[file]) for file in ("model", "features") if file in run.result)
    if stage is Stage.EXPORT:  # another workspace may have exported there since
        folder = workspace.root / load_flags(workspace, stage).get("out", USUAL_FOLDER)
        return output_token(folder) == run.settings["token"]
    if stage is Stage.ISSUES:
        return (workspace.root / ISSUES_FILE).is_file()
    return True
