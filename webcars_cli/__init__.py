"""webcars: category names in, a clean image data set out.

Public names load on first use, so that importing the package stays quick.
"""

import os
from importlib import import_module
from typing import Any

__version__ = "0.1.0"

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

_HOMES = {
    "crawl": "collect.crawl",
    "import_pictures": "collect.import_pictures",
    "remove": "collect.remove",
    "rename": "collect.rename",
    "dedupe": "duplicates.dedupe",
    "train": "training.train",
    "rerank": "curate.rerank",
    "export_clean": "export.export_clean",
    "report_map": "report.mean_ap",
    "report_accuracy": "report.accuracy",
    "report_issues": "report.issues",
    "load_manifest": "report.tables",
    "load_embeddings": "report.tables",
    "report_experiments": "report.experiments",
    "load_classifier": "classify.classifier",
    "predict": "classify.predict",
    "export_model": "export.model.export_model",
    "report_html": "report.html",
    "review": "curate.review",
    "next_questions": "curate.questions",
    "import_marks": "curate.marks_file",
    "export_marks": "curate.marks_file",
    "remembered_settings": "state.remembered",
    "status": "pipeline.status",
    "run": "pipeline.run",
    "demo": "pipeline.demo",
    "Category": "records",
    "CrawlSettings": "settings",
    "ExperimentSettings": "settings",
    "ExportSettings": "settings",
    "RerankSettings": "settings",
    "StudentSettings": "settings",
    "TrainSettings": "settings",
    "WebSettings": "settings",
    "Progress": "progress",
    "WebcarsError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
