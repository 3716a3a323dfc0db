"""An export's data-set card."""

from collections import Counter
from datetime import date
from typing import Any

from .. import __version__
from ..choices import Purpose, Role
from ..curate import last_cut
from ..licenses import ANY
from ..pages.rendering import render
from ..privacy import public_location
from ..records import OPENVERSE_NOTICE
from ..report import audited, measure_audit
from ..settings import ExportSettings
from ..state.freshness import training_changes
from ..store import candidates, manifest, marks, references
from ..store.runs import require_training
from ..store.workspace import Workspace


def dataset_card(
    workspace: Workspace,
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
    db = workspace.db
    outcomes, training, cut = manifest.training_outcomes(db), require_training(db).settings, last_cut(db)
    training["backbone"] = public_location(training["backbone"])
    if unsplit := outcomes["kept"] - len(rows):
        outcomes.update({"kept": -unsplit, "in a category too small to split": unsplit})
    sources = tally("source")
    return render(
        __package__,
        "card.md",
        files=files,
        pictures=len(rows),
        categories=counts,
        left_out=left_out,
        version=__version__,
        date=date.today(),
        audit=measure_audit(db, audited(db), left_out=left_out, with_map=False),
        marks=marks.count_marks(db, Purpose.REVIEW),
        moved=manifest.count_moved(db, left_out),
        cut=cut,
        training_changes=training_changes(workspace),
        flaws=Counter(flaw for row in rows if row["flaws"] for flaw in row["flaws"].split(",")).most_common(),
        references=references.describe_references(db),
        tests=candidates.count_stored(db, Role.TEST),
        tables={"Sources": sources, "Licences": tally("license"), "All that was offered": dict(outcomes.most_common())},
        notices=[OPENVERSE_NOTICE] if "openverse" in sources else [],
        settings={
            "train": training,
            "rerank": {**vars(cut), "licenses": ", ".join(cut.licenses) or ANY, "drop": ", ".join(cut.drop) or "none"},
            "export": vars(settings),
        },
    )
