"""An export's data-set card."""

from collections import Counter
from datetime import date
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from .. import __version__
from ..choices import Purpose, Role
from ..pages.rendering import render
from ..records import OPENVERSE_NOTICE
from ..settings import ExportSettings
from ..store import candidates, manifest, marks, references
from ..store.runs import require_training
from .auditing import audited, measure_audit
from .rerank import last_cut


def dataset_card(
    db: Database,
    rows: list[dict[str, Any]],
    names: list[str],
    files: dict[str, str],
    left_out: list[str],
    settings: ExportSettings,
) -> str:
    def tally(column: str) -> dict[str, int]:
        return dict(Counter(row[column] or "unknown" for row in rows).most_common())

    counts = {name: Counter[str]() for name in names}
    for row in rows:
        counts[row["category"]][row["split"]] += 1
    fates = manifest.training_fates(db)
    training = require_training(db).settings["options"]
    if Path(training["backbone"]).is_absolute():
        training["backbone"] = Path(training["backbone"]).name
    sources = tally("source")
    return render(
        "card.md",
        files=files,
        pictures=len(rows),
        categories=counts,
        left_out=left_out,
        version=__version__,
        date=date.today(),
        audit=measure_audit(db, audited(db), with_map=False),
        marks=marks.count_marks(db, Purpose.REVIEW),
        references=references.described(db),
        tests=candidates.count_stored(db, Role.TEST),
        tables={"Sources": sources, "Licences": tally("license"), "All that was offered": dict(fates.most_common())},
        notices=[OPENVERSE_NOTICE] if "openverse" in sources else [],
        settings={"train": training, "rerank": vars(last_cut(db)), "export": vars(settings)},
    )
