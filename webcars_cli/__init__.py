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
    "crawl": "stages.crawl",
    "import_pictures": "stages.ingest",
    "dedupe": "stages.dedupe",
    "train": "stages.train",
    "rerank": "stages.rerank",
    "export_clean": "stages.export",
    "report_map": "stages.report_map",
    "report_accuracy": "stages.report_accuracy",
    "report_experiments": "stages.experiments",
    "load_classifier": "stages.classifier",
    "predict": "stages.predict",
    "report_html": "stages.report_html",
    "review": "stages.review",
    "import_marks": "stages.marking",
    "export_marks": "stages.marking",
    "remembered_settings": "store.remembered",
    "status": "stages.status",
    "run": "stages.run",
    "demo": "stages.demo",
    "Category": "records",
    "CrawlSettings": "settings",
    "ExperimentSettings": "settings",
    "ExportSettings": "settings",
    "RerankSettings": "settings",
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
