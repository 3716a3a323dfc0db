"""Every stage in one go."""

from dataclasses import dataclass
from pathlib import Path

from ..progress import SILENT, Progress
from ..records import Category
from ..settings import CrawlSettings, RerankSettings, TrainSettings
from ..sources.local import holds_pictures
from ..store import verdicts
from ..store.export_folder import refuse_foreign_files
from ..store.runs import last_run, ran_since, ran_with
from ..store.workspace import Location, open_workspace
from .crawl import Names, as_list, crawl
from .export import ExportResult, export_clean, export_folder
from .fetch import Intake
from .ingest import import_pictures
from .report_map import MapReport, report_map
from .rerank import RerankResult, rerank
from .train import TrainResult, is_trained, train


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
    *,
    out: Location | None = None,
    truth: Location | None = None,
    progress: Progress = SILENT,
) -> RunResult:
    """Crawl or import, train, rerank, export and report, skipping whatever is already done.

    Folders, and tables with a `path` or `url` column, are imported. Other inputs are crawled.
    """
    folder = export_folder(workspace, out)
    refuse_foreign_files(folder)  # now, not after hours of work
    given = as_list(inputs)
    local = [item for item in given if not isinstance(item, Category) and holds_pictures(Path(item))]
    intake = [import_pictures(workspace, path, web=crawling.web, progress=progress) for path in local]
    if len(local) < len(given) or not given:
        intake.append(crawl(workspace, [item for item in given if item not in local], crawling, progress=progress))

    trained = reranked = exported = reported = None
    with open_workspace(workspace) as opened:
        db = opened.db
        if not is_trained(workspace, training, progress):
            trained = train(workspace, training, progress=progress)
        if not (verdicts.are_current(db) and ran_with(last_run(db, "rerank"), cutting)):
            reranked = rerank(workspace, cutting, progress=progress)
        is_exported = ran_since(db, "export", "rerank") and ran_with(last_run(db, "export"), {"out": folder})
        if not (is_exported and folder.exists()):
            exported = export_clean(workspace, folder, progress=progress)
        if truth or not ran_since(db, "report map", "rerank"):
            reported = report_map(workspace, truth, device=training.device, progress=progress)
    return RunResult(intake, trained, reranked, exported, reported)
