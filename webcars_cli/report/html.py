"""The report: a folder of static pages that needs nothing outside it."""

from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from ..curate import last_cut, on_current_verdicts
from ..errors import ModelError, NotReadyError
from ..imaging.thumbnails import thumbnail
from ..pages.rendering import render, stylesheet
from ..parallel import map_on_all_cores
from ..progress import SILENT, Progress
from ..reasons import Reason
from ..store import candidates, gallery, manifest, references
from ..store.files import read_stored
from ..store.workspace import Location, Workspace, open_workspace
from ..writers.output_folder import output_folder, refuse_edited, replacing
from .accuracy import current_accuracy
from .categories import describe_categories, describe_cut
from .heat_maps import heat_maps
from .issue_pages import describe_issues
from .layout import funnel
from .quality import describe_quality

_LARGE, _SMALL = 640, 320  # px
_MOST_LARGE = 4000  # pictures: beyond this, only those on the first page and at each cut are large
_STRIPS = 10
_EXAMPLES = 12


@dataclass(frozen=True)
class HtmlReport:
    page: Path
    pictures: int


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
    with replacing(folder, partial(refuse_edited, folder), "report") as staged:
        db, staging = workspace.db, staged.root
        quality = describe_quality(workspace, truth, staging)
        categories = describe_categories(db, quality.by_category)
        rankings = [[tile.card for tile in category.tiles] for category in categories]
        note, heat = heat_maps(workspace, rankings, staging, device, progress)
        copies, confusions = _copies(db), gallery.confusions(db, _EXAMPLES)
        outcomes, cut_note, issues = manifest.training_outcomes(db), describe_cut(last_cut(db)), describe_issues(db)
        accuracy, accuracy_note = _test_results(workspace, device, progress)
        misses = [tuple(row.values()) for row in accuracy["confusions"][: 2 * _EXAMPLES]] if accuracy else []
        page = render(
            __package__,
            "report.html",
            headlines=[(f"{outcomes['kept']:,}", f"pictures kept of {outcomes.total():,} offered"), *quality.headlines],
            categories=categories,
            strips=categories[:_STRIPS],
            cut_note=cut_note,
            junk_title=quality.junk_title,
            unmatched=quality.unmatched,
            accuracy=accuracy,
            accuracy_note=accuracy_note,
            misses=misses,
            funnel=funnel(outcomes, manifest.reasons_not_stored(db)),
            references=references.describe_references(db),
            quality_note=quality.note,
            plots=quality.plots,
            attention_note=note,
            heat_maps=heat,
            copies=copies,
            confusions=confusions,
            issues=issues,
        )
        (staging / "index.html").write_text(page, "utf-8")
        (staging / "style.css").write_bytes(stylesheet())
        for asset in (files(__package__) / "static").iterdir():
            (staging / asset.name).write_bytes(asset.read_bytes())
        for category in categories:
            page = render(__package__, "category.html", category=category, cut_note=cut_note)
            (staging / category.file).write_text(page, "utf-8")
        for issue in issues:
            (staging / issue.file).write_text(render(__package__, "issue.html", issue=issue, issues=issues), "utf-8")
        large = {tile.card.sha256 for category in categories for tile in category.strip}
        large |= {copy[side] for copy in copies for side in ("sha256", "original") if copy[side]}
        large |= {sha256 for *_, hashes in (*confusions, *misses) for sha256 in hashes}
        shown = large | {tile.card.sha256 for category in categories for tile in category.tiles}
        shown |= {sha256 for issue in issues for sha256 in issue.hashes}
        sides = {sha256: _LARGE if sha256 in large or len(shown) <= _MOST_LARGE else _SMALL for sha256 in sorted(shown)}
        _write_thumbnails(workspace, sides, staging / "pictures", progress)
    return HtmlReport(folder / "index.html", len(shown))


def _test_results(workspace: Workspace, device: str, progress: Progress) -> tuple[dict[str, Any] | None, str]:
    """Return the accuracy report, or else a note if there is a test set that cannot be measured."""
    if not candidates.has_tests(workspace.db):
        return None, ""
    try:
        return current_accuracy(workspace, device, progress), ""
    except (ModelError, NotReadyError) as error:
        progress.warn(f"The test set was not measured. {error}")  # not in the page, since it may name a folder
        return None, "The test set could not be measured. webcars report accuracy says why."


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


def _write_thumbnails(workspace: Workspace, sides: dict[str, int], folder: Path, progress: Progress) -> None:
    folder.mkdir()
    jobs = [(gallery.stored_path(workspace.db, sha256) or sha256, side) for sha256, side in sides.items()]
    made = map_on_all_cores(partial(_thumbnail, workspace.root), jobs)
    for sha256, data in zip(sides, progress.track(made, "Making thumbnails", len(sides)), strict=True):
        (folder / f"{sha256[:24]}.jpg").write_bytes(data)


def _thumbnail(root: Path, job: tuple[str, int]) -> bytes:
    path, side = job
    return read_stored(root, partial(thumbnail, side=side), path)
