"""Where a workspace stands, and what to run next."""

import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from ..choices import Role
from ..settings import ExportSettings, RerankSettings, TrainSettings
from ..store import candidates, manifest, scores, verdicts
from ..store.references import Reference, list_references
from ..store.runs import last_settings, ran_since, revisions
from ..store.workspace import Location, open_workspace, workspace_exists, workspace_root

START = "webcars crawl categories.txt"


@dataclass(frozen=True)
class CategoryStatus:
    category: str
    role: str
    fates: dict[str, int]  # `kept`, or the manifest's reason


@dataclass(frozen=True)
class Status:
    workspace: Path
    categories: list[CategoryStatus]
    fates: dict[str, int]
    references: list[Reference]
    next: str | None


def status(workspace: Location) -> Status:
    """Count the manifest's rows by category and by fate. Works while another command is writing."""
    root = workspace_root(workspace)
    if not workspace_exists(root):
        return Status(root, [], {}, [], START)
    with open_workspace(root, write=False) as opened:
        db = opened.db
        counted = manifest.fates(db)
        for category in candidates.list_categories(db):
            counted.setdefault((Role.TRAIN, category.name), Counter())
        order = sorted(counted, key=lambda key: (list(Role).index(Role(key[0])), key[1]))
        return Status(
            root,
            [CategoryStatus(name, role, dict(counted[role, name].most_common())) for role, name in order],
            dict(sum(counted.values(), Counter()).most_common()),
            list_references(db),
            _next_step(db),
        )


def next_command(workspace: Location) -> str | None:
    """The command that would move the work on, or None when all is done."""
    if not workspace_exists(workspace):
        return START
    with open_workspace(workspace, write=False) as opened:
        return _next_step(opened.db)


def _next_step(db: Database) -> str | None:
    if not candidates.has_stored(db, Role.TRAIN):
        return START
    trained, lessons = last_settings(db, "train"), revisions(db, "negative", "marks")
    if not trained or scores.count_unscored(db) or not lessons.items() <= trained.get("revisions", {}).items():
        return "webcars train" + _flags(trained.get("options", {}), TrainSettings)
    if not (verdicts.are_current(db) and verdicts.are_ranked(db) and ran_since(db, "export", "rerank")):
        exported = {name: value for name, value in last_settings(db, "export").items() if name != "out"}
        flags = _flags(last_settings(db, "rerank"), RerankSettings) + _flags(exported, ExportSettings)
        return f"webcars rerank --export-clean{flags}"
    if not ran_since(db, "report map", "rerank"):
        return "webcars report map"
    if candidates.has_stored(db, Role.TEST) and not ran_since(db, "report accuracy", "train"):
        return "webcars report accuracy"
    return None


def _flags(used: dict[str, Any], defaults: type) -> str:
    """The flags that repeat the settings used last time, so that following the advice does not undo them."""
    words = []
    for name, value in used.items():
        flag = "--no-unwanted" if name == "builtin_unwanted" else f"--{name.replace('_', '-')}"
        if value != getattr(defaults, name):
            for item in value if isinstance(value, list) else [value]:
                words += [flag] if isinstance(item, bool) else [flag, str(item)]
    return "".join(f" {shlex.quote(word)}" for word in words)
