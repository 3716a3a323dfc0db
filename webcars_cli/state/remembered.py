"""The settings that a workspace remembers: for each command, the flags that are not at their defaults."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import fields
from sqlite3 import Error
from typing import Any

from ..choices import REMEMBERING, Stage
from ..records import as_json
from ..settings import CrawlSettings, Flags, RerankSettings
from ..store.workspace import Location, Workspace, open_workspace, workspace_exists

_FORGOTTEN = ("device", "contact")


def as_flags(settings: Any) -> Flags:
    """Return the fields of a settings record that differ from the defaults, as JSON would give them back."""
    usual = type(settings)()
    names = (field.name for field in fields(settings) if field.name not in _FORGOTTEN)
    return json.loads(as_json({n: getattr(settings, n) for n in names if getattr(settings, n) != getattr(usual, n)}))


def load_flags(workspace: Workspace, command: str) -> Flags:
    return json.loads(workspace.preference(f"settings {command}") or "{}")


def remember(workspace: Workspace, command: str, flags: Mapping[str, object]) -> None:
    workspace.set_preference(f"settings {command}", as_json(flags))


@contextmanager
def remembering(workspace: Workspace, command: str, flags: Mapping[str, object]) -> Iterator[None]:
    """Put the flags in force. They outlive Ctrl-C and a kill, but not an error, which they may have caused."""
    earlier = load_flags(workspace, command)
    remember(workspace, command, flags)
    try:
        yield
    except Exception:
        with suppress(Error):  # such as the full disk that is being reported
            if load_flags(workspace, command) == json.loads(as_json(flags)):  # or the review page has changed them
                remember(workspace, command, earlier)
        raise


def remembered_settings(workspace: Location) -> dict[str, Flags]:
    """Return the settings in force that are not defaults, under `train`, `rerank`, `export` and `run`."""
    if not workspace_exists(workspace):
        return {command: {} for command in REMEMBERING}
    with open_workspace(workspace, write=False) as opened:
        return {command: load_flags(opened, command) for command in REMEMBERING}


def set_filters(workspace: Workspace, settings: CrawlSettings) -> None:
    """Make the filters that are given hold for the images already stored, too."""
    cut = RerankSettings(**load_flags(workspace, Stage.RERANK) | settings.filters)
    remember(workspace, Stage.RERANK, as_flags(cut))
