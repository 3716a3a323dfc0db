"""Writing the kept images out as a data set."""

import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from sqlite_utils import Database

from ..choices import Format, Stage
from ..curate import on_current_verdicts
from ..errors import InputError
from ..parallel import in_blocks, map_ahead
from ..privacy import public_location, public_origin, without_credentials
from ..progress import SILENT, Progress
from ..settings import ExportSettings
from ..state import damage, freshness
from ..state.export_target import ExportTarget, export_target
from ..state.remembered import load_flags, remembering
from ..store import candidates, manifest
from ..store.files import stored_bytes
from ..store.runs import record_run
from ..store.workspace import Location, Workspace, open_workspace
from ..writers.csv_file import writing_csv
from ..writers.folder_names import folder_names
from ..writers.output_folder import output_token, replacing
from .card import dataset_card
from .edits import refusing_edits
from .files import ManifestRow, content, name_files, own_name
from .formats import WRITERS, Sample, Split
from .splits import assign_splits

TABLES = {
    "manifest.csv": (
        *("path", "category", "score", "class_score", "rank", "sha256", "origin"),
        *("source", "query", "search_rank", "page_url", "license", "author", "label", "split"),
    ),
    "ATTRIBUTION.csv": ("path", "author", "license", "page_url", "origin"),
}
_TOGETHER = 8  # images: handing each to a thread on its own costs more than copying a small one


@dataclass(frozen=True)
class ExportResult:
    folder: Path
    pictures: int
    categories: int
    format: Format
    splits: dict[str, int]
    left_out: list[str]  # categories with too few distinct images to split
    damaged: int  # images left out because their stored files are damaged
    carried_over: list[str]  # files that the user had added to the folder
    lacking: dict[str, list[str]]  # the categories that each of the user's own splits has no picture of


def export_clean(
    workspace: Location,
    out: Location | None = None,
    settings: ExportSettings | None = None,
    *,
    force: bool = False,
    progress: Progress = SILENT,
) -> ExportResult:
    """Write `clean_manifest` to `out`, replacing an earlier export. One that was edited is replaced only by `force`.

    What is None is as the workspace remembers it: at first, the default settings and `clean/` in the workspace.
    """
    with open_workspace(workspace) as opened:
        target = export_target(workspace, out, settings, load_flags(opened, Stage.EXPORT))
        with remembering(opened, Stage.EXPORT, target.flags):
            return on_current_verdicts(opened, partial(_export, opened, target, force, progress), progress)


def _export(workspace: Workspace, target: ExportTarget, force: bool, progress: Progress) -> ExportResult:
    db, settings, inputs = workspace.db, target.settings, freshness.inputs(workspace, Stage.EXPORT)
    rows, left_out = assign_splits(db, _public_rows(db), settings, progress)
    if not rows:
        cause = "no category has enough distinct pictures to split" if left_out else _why_none_is_kept(db)
        raise InputError(f"The export would be empty: {cause}. Nothing was replaced. Loosen the settings, or --reset.")
    folders = folder_names(category.name for category in candidates.list_categories(db))
    names = sorted({row["category"] for row in rows}, key=folders.__getitem__)  # as ImageFolder numbers them
    labels = {name: label for label, name in enumerate(names)}
    by_split: dict[str, list[ManifestRow]] = {name: [] for name in ("train", "val", "test")}
    for row in sorted(rows, key=lambda row: row["sha256"]):  # shuffled, as shards should be
        row["label"] = labels[row["category"]]
        by_split[row["split"]].append(row)
    by_split = {name: held for name, held in by_split.items() if held}
    lacking = {name: sorted(labels.keys() - {row["category"] for row in held}) for name, held in by_split.items()}
    name_files(rows, settings)

    check = refusing_edits(target.folder, {row["sha256"]: folders[row["category"]] for row in rows})
    with replacing(target.folder, (lambda changes: None) if force else check) as staging:
        patterns = {}
        for name, held in by_split.items():
            made = map_ahead(partial(_samples, workspace.root, settings), in_blocks(held, _TOGETHER), ahead=32)
            samples = progress.track(chain.from_iterable(made), "Exporting", len(held))
            split = Split(staging.root, name, list(by_split) == ["train"], names, [folders[name] for name in names])
            patterns[name] = WRITERS[settings.format](split, samples)
        staging.images.update((row["path"], (row["checksum"], row["sha256"])) for row in rows)
        for file, columns in TABLES.items():
            with writing_csv(staging.root / file, columns) as write:
                for row in rows:
                    write(row)
        card = dataset_card(workspace, rows, names, patterns, left_out, settings)
        (staging.root / "README.md").write_text(card, "utf-8")
    result = ExportResult(
        folder=target.folder,
        pictures=len(rows),
        categories=len(names),
        format=settings.format,
        splits={name: len(held) for name, held in by_split.items()},
        left_out=left_out,
        damaged=damage.count_lost(workspace),
        carried_over=staging.carried_over,
        lacking={name: missing for name, missing in lacking.items() if missing},
    )
    record_run(db, Stage.EXPORT, {**vars(settings), "token": output_token(target.folder)}, result, inputs)
    return result


def _public_rows(db: Database) -> list[ManifestRow]:
    """Return the kept rows, with nothing in them about this machine or its user."""
    sharing: dict[str, Counter[str]] = defaultdict(Counter)
    for stored in candidates.stored_origins(db):
        sharing[stored.category][public_location(stored.origin)] += 1
    rows = list(manifest.kept_rows(db))
    for row in rows:
        is_shared = sharing[row["category"]][public_location(row["origin"])] > 1
        row["own_name"], row["stored_path"] = own_name(row["origin"]), row["path"]
        row["origin"] = public_origin(row["origin"], row["sha256"], is_shared=is_shared)
        row["page_url"] = row["page_url"] and public_location(row["page_url"])
        for column in ("query", "license", "author"):
            row[column] = row[column] and without_credentials(row[column])
    return rows


def _why_none_is_kept(db: Database) -> str:
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in manifest.training_outcomes(db).most_common())
    return f"the cut keeps no picture ({outcomes})"


def _samples(root: Path, settings: ExportSettings, rows: list[ManifestRow]) -> list[Sample]:
    samples = [
        Sample(row, row["file_name"], content(stored_bytes(root, row["stored_path"]), row, settings)) for row in rows
    ]
    for row, _, data in samples:
        row["checksum"] = zlib.crc32(data)
    return samples
