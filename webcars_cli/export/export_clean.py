"""Writing the kept images out as a data set."""

import io
import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps
from sqlite_utils import Database

from ..choices import Format, Stage
from ..curate import on_current_verdicts
from ..duplicates import connected_groups
from ..errors import InputError
from ..imaging.decode import open_image
from ..imaging.metadata import exif_credits, strip_private_metadata
from ..parallel import in_blocks, map_ahead
from ..privacy import public_location, public_origin, without_credentials
from ..progress import SILENT, Progress
from ..settings import ExportSettings
from ..state import damage, freshness
from ..state.export_target import ExportTarget, export_target
from ..state.remembered import load_flags, remembering
from ..store import candidates, fingerprints, manifest
from ..store.files import stored_bytes
from ..store.runs import record_run
from ..store.workspace import Location, Workspace, open_workspace
from ..writers.csv_file import writing_csv
from ..writers.folder_names import folder_names
from ..writers.output_folder import output_token, replacing
from .card import dataset_card
from .edits import refusing_edits
from .formats import WRITERS, Sample, Split
from .splits import choose_splits

TABLES = {
    "manifest.csv": (
        *("path", "category", "score", "class_score", "rank", "sha256", "origin"),
        *("source", "query", "search_rank", "page_url", "license", "author", "label", "split"),
    ),
    "ATTRIBUTION.csv": ("path", "author", "license", "page_url", "origin"),
}
_LOSSY = (".jpg", ".heic", ".avif")
_TOGETHER = 8  # images: handing each to a thread on its own costs more than copying a small one

ManifestRow = dict[str, Any]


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
    shares = {name: share for name, share in (("val", settings.val_share), ("test", settings.test_share)) if share}
    rows, left_out = _split(db, _public_rows(db), shares)
    if not rows:
        cause = "no category has enough distinct pictures to split" if left_out else _why_none_is_kept(db)
        raise InputError(f"The export would be empty: {cause}. Nothing was replaced. Loosen the settings, or --reset.")
    folders = folder_names(category.name for category in candidates.list_categories(db))
    names = sorted({row["category"] for row in rows}, key=folders.__getitem__)  # as ImageFolder numbers them
    labels = {name: label for label, name in enumerate(names)}
    by_split: dict[str, list[ManifestRow]] = {name: [] for name in ("train", *shares)}
    for row in sorted(rows, key=lambda row: row["sha256"]):  # shuffled, as shards should be
        row["label"] = labels[row["category"]]
        by_split[row["split"]].append(row)

    check = refusing_edits(target.folder, {row["sha256"]: folders[row["category"]] for row in rows})
    with replacing(target.folder, (lambda changes: None) if force else check) as staging:
        patterns = {}
        for name, held in by_split.items():
            made = map_ahead(partial(_samples, workspace.root, settings), in_blocks(held, _TOGETHER), ahead=32)
            samples = progress.track(chain.from_iterable(made), "Exporting", len(held))
            split = Split(staging.root, name, len(by_split) == 1, names, [folders[name] for name in names])
            patterns[name] = WRITERS[settings.format](split, samples)
        staging.checksums.update((row["path"], row["checksum"]) for row in rows)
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
        row["origin"] = public_origin(row["origin"], row["sha256"], is_shared=is_shared)
        row["page_url"] = row["page_url"] and public_location(row["page_url"])
        for column in ("query", "license", "author"):
            row[column] = row[column] and without_credentials(row[column])
    return rows


def _why_none_is_kept(db: Database) -> str:
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in manifest.training_outcomes(db).most_common())
    return f"the cut keeps no picture ({outcomes})"


def _split(db: Database, rows: list[ManifestRow], shares: dict[str, float]) -> tuple[list[ManifestRow], list[str]]:
    """Return the rows with their splits, and the categories left out, since all splits must share labels."""
    family_of = connected_groups(fingerprints.pairs(db) if shares else ())
    shuffled = sorted(rows, key=lambda row: row["sha256"][::-1])
    linked = [family_of.get(row["node"], row["node"]) for row in shuffled]
    found: dict[str, set[str]] = defaultdict(set)
    for row, split in zip(shuffled, choose_splits([row["category"] for row in shuffled], linked, shares), strict=True):
        row["split"] = split
        found[row["category"]].add(split)
    left_out = {category for category, splits in found.items() if len(splits) <= len(shares)}
    return [row for row in rows if row["category"] not in left_out], sorted(left_out)


def _samples(root: Path, settings: ExportSettings, rows: list[ManifestRow]) -> list[Sample]:
    samples = [Sample(row, *_file(stored_bytes(root, row["path"]), row, settings)) for row in rows]
    for row, _, data in samples:
        row["checksum"] = zlib.crc32(data)
    return samples


def _file(stored: bytes, row: ManifestRow, settings: ExportSettings) -> tuple[str, bytes]:
    """Return an image's name and content in the export."""
    suffix = f".{row['path'].rpartition('.')[2]}"
    is_too_large = settings.resize is not None and row["shorter_side"] > settings.resize
    # WebDataset finds an image by its extension, so all must share one.
    as_jpeg = suffix in _LOSSY or settings.format is Format.WEBDATASET
    if row["plain"] and not is_too_large and (suffix == ".jpg" or not as_jpeg):
        return row["sha256"] + suffix, strip_private_metadata(stored)
    # Data loaders ignore EXIF orientation and transparency, so these are written as they are shown.
    image, data = open_image(stored, at_least=settings.resize), io.BytesIO()
    if settings.resize and is_too_large:
        image = ImageOps.cover(image, (settings.resize, settings.resize), Image.Resampling.LANCZOS)
    image.save(data, "JPEG" if as_jpeg else "PNG", quality=95, exif=exif_credits(stored))
    return row["sha256"] + (".jpg" if as_jpeg else ".png"), data.getvalue()
