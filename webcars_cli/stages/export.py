"""Writing the kept pictures out as a data set."""

import io
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps
from sqlite_utils import Database

from ..choices import Format
from ..errors import Rejected
from ..imaging.decode import open_picture, read_capped
from ..parallel import map_ahead
from ..progress import SILENT, Progress
from ..ranking.splitting import families, for_validation
from ..settings import ExportSettings
from ..store import candidates, fingerprints, manifest
from ..store.csv_file import writing_csv
from ..store.export_folder import folder_names, output_folder, replacing
from ..store.export_formats import WRITERS, Sample, Split
from ..store.files import read_stored
from ..store.runs import record_run
from ..store.workspace import Location, open_workspace
from .export_card import dataset_card
from .rerank import require_verdicts

TABLES = {
    "manifest.csv": (
        *("path", "category", "score", "class_score", "rank", "sha256", "origin"),
        *("source", "query", "search_rank", "page_url", "license", "author", "label", "split"),
    ),
    "ATTRIBUTION.csv": ("path", "author", "license", "page_url", "origin"),
}
_LOSSY = (".jpg", ".heic", ".avif")

Row = dict[str, Any]


@dataclass(frozen=True)
class ExportResult:
    folder: Path
    pictures: int
    categories: int
    format: Format
    splits: dict[str, int]
    left_out: list[str]  # categories with too few distinct pictures to split


def export_clean(
    workspace: Location,
    out: Location | None = None,
    settings: ExportSettings = ExportSettings(),
    *,
    progress: Progress = SILENT,
) -> ExportResult:
    """Write `clean_manifest` to `out`, or to `clean/` in the workspace, replacing an earlier export."""
    folder = output_folder(workspace, out, "clean")
    with open_workspace(workspace) as opened:
        db = opened.db
        require_verdicts(opened, progress)
        rows, left_out = _split(db, list(manifest.kept_rows(db)), settings.val_share)
        folders = folder_names(category.name for category in candidates.list_categories(db))
        names = sorted({row["category"] for row in rows}, key=folders.__getitem__)  # as ImageFolder numbers them
        labels = {name: label for label, name in enumerate(names)}
        by_split: dict[str, list[Row]] = {"train": [], "val": []} if settings.val_share else {"train": []}
        for row in sorted(rows, key=lambda row: row["sha256"]):  # shuffled, as shards should be
            row["label"] = labels[row["category"]]
            by_split[row["split"]].append(row)

        with replacing(folder) as staging:
            patterns = {}
            for name, held in by_split.items():
                samples = map_ahead(partial(_sample, opened.root, settings), held)
                split = Split(staging, name, len(by_split) == 1, names, [folders[name] for name in names])
                patterns[name] = WRITERS[settings.format](split, progress.track(samples, "Exporting", len(held)))
            for file, columns in TABLES.items():
                with writing_csv(staging / file, columns) as write:
                    for row in rows:
                        write(row)
            (staging / "README.md").write_text(dataset_card(db, rows, names, patterns, left_out, settings), "utf-8")
        counts = {name: len(held) for name, held in by_split.items()}
        result = ExportResult(folder, len(rows), len(names), settings.format, counts, left_out)
        record_run(db, "export", {"out": folder, **vars(settings)}, result)
        return result


def _split(db: Database, rows: list[Row], share: float) -> tuple[list[Row], list[str]]:
    """A category on one side only is left out: loaders would number the two sides' labels differently."""
    if not share:
        return [{**row, "split": "train"} for row in rows], []
    family_of, shuffled = families(fingerprints.pairs(db)), sorted(rows, key=lambda row: row["sha256"][::-1])
    linked = [family_of.get(row["node"], row["node"]) for row in shuffled]
    for row, is_val in zip(shuffled, for_validation([row["category"] for row in shuffled], linked, share), strict=True):
        row["split"] = "val" if is_val else "train"
    whole = {row["category"] for row in rows if row["split"] == "val"}
    return [row for row in rows if row["category"] in whole], sorted({row["category"] for row in rows} - whole)


def _sample(root: Path, settings: ExportSettings, row: Row) -> Sample:
    suffix = f".{row['path'].rpartition('.')[2]}"
    is_too_large = settings.resize is not None and row["shorter_side"] > settings.resize
    # WebDataset finds a picture by its extension, so all must share one.
    as_jpeg = suffix in _LOSSY or settings.format is Format.WEBDATASET
    if row["plain"] and not is_too_large and (suffix == ".jpg" or not as_jpeg):
        return Sample(row, row["sha256"] + suffix, read_stored(root, _bytes, row["path"]))
    # Data loaders ignore EXIF orientation and transparency, so these are written as they are shown.
    picture, data = read_stored(root, partial(open_picture, at_least=settings.resize), row["path"]), io.BytesIO()
    if settings.resize and is_too_large:
        picture = ImageOps.cover(picture, (settings.resize, settings.resize), Image.Resampling.LANCZOS)
    picture.save(data, "JPEG" if as_jpeg else "PNG", quality=95)
    return Sample(row, row["sha256"] + (".jpg" if as_jpeg else ".png"), data.getvalue())


def _bytes(path: Path) -> bytes:
    if isinstance(data := read_capped(path), Rejected):
        raise data
    return data
