"""Where an export goes and in what form, from what is given and what the workspace remembers."""

from dataclasses import dataclass
from pathlib import Path

from ..choices import USUAL_FOLDER
from ..settings import ExportSettings, Flags
from ..store.workspace import Location, workspace_root
from ..writers.output_folder import output_folder
from .remembered import as_flags


@dataclass(frozen=True)
class ExportTarget:
    folder: Path
    settings: ExportSettings
    flags: Flags  # to remember


def export_target(
    workspace: Location, out: Location | None, settings: ExportSettings | None, remembered: Flags
) -> ExportTarget:
    root = workspace_root(workspace)
    folder = output_folder(workspace, out, remembered.get("out", USUAL_FOLDER))
    settings = settings or ExportSettings(**{name: value for name, value in remembered.items() if name != "out"})
    # A folder inside the workspace moves with it, so that a copy never exports into the original.
    place = folder.relative_to(root).as_posix() if folder.is_relative_to(root) else str(folder)
    is_usual = folder == (root / USUAL_FOLDER).resolve()
    return ExportTarget(folder, settings, as_flags(settings) | ({} if is_usual else {"out": place}))
