"""Writing the kept pictures out as category folders with a CSV manifest."""

import csv
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..imaging.decode import open_picture
from ..parallel import map_ahead
from ..progress import SILENT, Progress
from ..store import candidates, verdicts
from ..store.export_folder import folder_names, replacing
from ..store.files import read_stored
from ..store.runs import record_run
from ..store.workspace import Location, Workspace, open_workspace, workspace_root
from .rerank import require_verdicts

COLUMNS = (
    *("path", "category", "score", "class_score", "rank", "sha256", "origin"),
    *("source", "query", "search_rank", "page_url", "license", "author"),
)
_LOSSY = (".jpg", ".heic", ".avif")


@dataclass(frozen=True)
class ExportResult:
    folder: Path
    pictures: int
    categories: int


def export_clean(workspace: Location, out: Location | None = None, *, progress: Progress = SILENT) -> ExportResult:
    """Write `clean_manifest` to `out`, or to `clean/` in the workspace, replacing an earlier export."""
    folder = export_folder(workspace, out)
    with open_workspace(workspace) as opened:
        require_verdicts(opened.db)
        rows = list(verdicts.kept_rows(opened.db))
        names = folder_names(category.name for category in candidates.list_categories(opened.db))
        # An emptied category gets no folder: ImageFolder refuses empty ones.
        filled = {row["category"] for row in rows}
        with (
            replacing(folder) as staging,
            (staging / "manifest.csv").open("w", encoding="utf-8", newline="") as file,
        ):
            for category in filled:
                (staging / names[category]).mkdir()
            table = csv.writer(file)
            table.writerow(COLUMNS)
            written = map_ahead(lambda row: _write_picture(opened, row, staging / names[row["category"]]), rows)
            for row, path in zip(rows, progress.track(written, "Exporting", len(rows)), strict=True):
                row["path"] = path.relative_to(staging).as_posix()
                table.writerow(_as_text(row[column]) for column in COLUMNS)
        result = ExportResult(folder, len(rows), len(filled))
        record_run(opened.db, "export", {"out": folder}, result)
        return result


def export_folder(workspace: Location, out: Location | None) -> Path:
    folder = (Path(out).expanduser() if out else workspace_root(workspace) / "clean").resolve()
    if folder == Path.cwd().resolve():
        raise InputError("An export replaces its folder, so --out cannot be the current one. Name a subfolder.")
    return folder


def _write_picture(workspace: Workspace, row: dict[str, Any], folder: Path) -> Path:
    stored = workspace.root / row["path"]
    if row["plain"]:
        return Path(shutil.copyfile(stored, folder / stored.name))
    # Data loaders ignore EXIF orientation and transparency, so these are written as they are shown.
    target = (folder / stored.name).with_suffix(".jpg" if stored.suffix in _LOSSY else ".png")
    read_stored(workspace.root, open_picture, row["path"]).save(target, quality=95)
    return target


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from running names and authors as formulas."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
