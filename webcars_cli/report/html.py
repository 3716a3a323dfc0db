"""The report: a folder of static pages that needs nothing outside it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from ..choices import Stage
from ..curate import on_current_verdicts
from ..errors import InputError
from ..imaging.thumbnails import thumbnail
from ..pages.rendering import render, stylesheet
from ..parallel import map_on_all_cores
from ..progress import SILENT, Progress
from ..reasons import Reason
from ..store import gallery, manifest, references
from ..store.files import read_stored
from ..store.runs import last_run
from ..store.workspace import Location, Workspace, open_workspace
from ..writers.output_folder import Changes, output_folder, replacing
from .heat_maps import heat_maps
from .layout import Tile, funnel, tiles
from .quality import describe_quality

THUMBNAILS = 20_000  # in all, shared among the categories
LEAST_IN_GALLERY, MOST_IN_GALLERY, IN_STRIP = 40, 2000, 8
_SIDE = 240
_EXAMPLES = 12


@dataclass(frozen=True)
class HtmlReport:
    page: Path
    pictures: int


@dataclass(frozen=True)
class _Category:
    name: str
    file: str
    pictures: int
    kept: int
    flags: list[str]
    average_precision: float | None
    tiles: list[Tile]
    strip: list[Tile]


def report_html(
    workspace: Location,
    out: Location | None = None,
    truth: Location | None = None,
    *,
    device: str = "auto",
    progress: Progress = SILENT,
) -> HtmlReport:
    """Write the report to `out`, or to `report/` in the workspace, replacing an earlier one."""
    folder = output_folder(workspace, out, "report")
    with open_workspace(workspace) as opened:
        return on_current_verdicts(opened, partial(_write, opened, folder, truth, device, progress), progress)


def _write(workspace: Workspace, folder: Path, truth: Location | None, device: str, progress: Progress) -> HtmlReport:
    def refuse_edits(changes: Changes) -> None:
        if changes.edited:
            raise InputError(f"{folder / changes.edited[0]} was edited. Move or delete it, or give another --out.")

    with replacing(folder, refuse_edits, "report") as staged:
        db, staging = workspace.db, staged.root
        quality = describe_quality(workspace, truth, staging)
        categories = _categories(db, quality.by_category)
        rankings = [[tile.card for tile in category.tiles] for category in categories]
        note, heat = heat_maps(workspace, rankings, staging, device, progress)
        copies, confusions = _copies(db), gallery.confusions(db, _EXAMPLES)
        outcomes = manifest.training_outcomes(db)
        page = render(
            __package__,
            "report.html",
            headlines=[(f"{outcomes['kept']:,}", f"pictures kept of {outcomes.total():,} offered"), *quality.headlines],
            categories=categories,
            funnel=funnel(outcomes, manifest.reasons_not_stored(db)),
            references=references.describe_references(db),
            quality_note=quality.note,
            plots=quality.plots,
            attention_note=note,
            heat_maps=heat,
            copies=copies,
            confusions=confusions,
        )
        (staging / "index.html").write_text(page, "utf-8")
        (staging / "style.css").write_bytes(stylesheet())
        for category in categories:
            (staging / category.file).write_text(render(__package__, "category.html", category=category), "utf-8")
        shown = {tile.card.sha256 for category in categories for tile in category.tiles}
        shown |= {copy[side] for copy in copies for side in ("sha256", "original") if copy[side]}
        shown |= {sha256 for *_, hashes in confusions for sha256 in hashes}
        _write_thumbnails(workspace, sorted(shown), staging / "pictures", progress)
    return HtmlReport(folder / "index.html", len(shown))


def _categories(db: Database, precisions: dict[str, float]) -> list[_Category]:
    cut = last_run(db, Stage.RERANK)
    assert cut is not None
    summaries, categories = cut.result["categories"], []
    room = min(max(THUMBNAILS // len(summaries), LEAST_IN_GALLERY), MOST_IN_GALLERY)
    for number, summary in enumerate(summaries, 1):
        name = summary["category"]
        cards = gallery.in_category(db, name)
        sides = [card for card in cards if card.belongs], [card for card in cards if not card.belongs]
        facts = summary["pictures"], summary["kept"], summary["flags"], precisions.get(name)
        categories.append(
            _Category(name, f"category-{number}.html", *facts, tiles(*sides, room), tiles(*sides, IN_STRIP))
        )
    return categories


def _copies(db: Database) -> list[dict[str, Any]]:
    return [
        {
            "category": category,
            "sha256": sha256,
            "reason": reason,
            "name": name,
            "original": None if reason == Reason.IN_REFERENCE else name,
        }
        for category, sha256, reason, name in gallery.copies_side_by_side(db, _EXAMPLES)
    ]


def _write_thumbnails(workspace: Workspace, hashes: list[str], folder: Path, progress: Progress) -> None:
    folder.mkdir()
    paths = [gallery.stored_path(workspace.db, sha256) or sha256 for sha256 in hashes]
    made = map_on_all_cores(partial(read_stored, workspace.root, partial(thumbnail, side=_SIDE)), paths)
    for sha256, data in zip(hashes, progress.track(made, "Making thumbnails", len(hashes)), strict=True):
        (folder / f"{sha256[:24]}.jpg").write_bytes(data)
