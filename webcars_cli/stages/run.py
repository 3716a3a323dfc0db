"""Every stage in one go. A stage's module loads only if it has work to do."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import webcars_cli as api

from ..choices import Role
from ..errors import InputError
from ..progress import SILENT, Progress
from ..records import Category
from ..settings import CrawlSettings, ExportSettings, RerankSettings, TrainSettings
from ..sources.categories import Names, as_list
from ..sources.local import holds_pictures
from ..store import verdicts
from ..store.export_folder import output_folder, refuse_foreign_files
from ..store.runs import last_run, ran_since, ran_with, training_inputs
from ..store.workspace import Location, open_workspace
from .dedupe import dedupe_unchecked

if TYPE_CHECKING:
    from .export import ExportResult
    from .intake import Intake
    from .report_map import MapReport
    from .rerank import RerankResult
    from .train import TrainResult


@dataclass(frozen=True)
class RunResult:
    """A stage that had nothing left to do is None."""

    intake: list[Intake]
    train: TrainResult | None
    rerank: RerankResult | None
    export: ExportResult | None
    map: MapReport | None


def run(
    workspace: Location,
    inputs: Names,
    crawling: CrawlSettings = CrawlSettings(),
    training: TrainSettings = TrainSettings(),
    cutting: RerankSettings = RerankSettings(),
    exporting: ExportSettings = ExportSettings(),
    *,
    out: Location | None = None,
    truth: Location | None = None,
    progress: Progress = SILENT,
) -> RunResult:
    """Crawl or import, train, rerank, export and report, skipping whatever is already done.

    Folders, and tables with a `path` or `url` column, are imported. Other inputs are crawled.
    """
    folder = output_folder(workspace, out, "clean")
    given = as_list(inputs)
    local = [item for item in given if not isinstance(item, Category) and holds_pictures(Path(item))]
    refuse_foreign_files(folder)  # now, not after hours of work
    if crawling.search_only or crawling.role is not Role.TRAIN:
        raise InputError("--search-only and --negatives leave nothing to train on. Use them with `webcars crawl`.")
    intake = [api.import_pictures(workspace, path, web=crawling.web, progress=progress) for path in local]
    if len(local) < len(given) or not given:
        intake.append(api.crawl(workspace, [item for item in given if item not in local], crawling, progress=progress))

    trained = reranked = exported = reported = None
    with open_workspace(workspace) as opened:
        db = opened.db
        dedupe_unchecked(opened, progress)
        if not ran_with(last_run(db, "train"), training_inputs(db, training)):
            trained = api.train(workspace, training, progress=progress)
        if not (verdicts.are_current(db) and verdicts.are_ranked(db) and ran_with(last_run(db, "rerank"), cutting)):
            reranked = api.rerank(workspace, cutting, progress=progress)
        as_before = ran_with(last_run(db, "export"), {"out": folder, **vars(exporting)})
        if not (as_before and ran_since(db, "export", "rerank") and folder.exists()):
            exported = api.export_clean(workspace, folder, exporting, progress=progress)
        if truth or not ran_since(db, "report map", "rerank"):
            reported = api.report_map(workspace, truth, device=training.device, progress=progress)
    return RunResult(intake, trained, reranked, exported, reported)
