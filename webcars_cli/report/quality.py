"""The report's figures and plots: measured where there are verdicts, and labelled as estimates where there are none."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..choices import Stage
from ..curate import last_cut
from ..pages import plots
from ..records import Epoch
from ..state.freshness import changes, training_changes
from ..store import gallery
from ..store.runs import last_run, require_training
from ..store.workspace import Location, Workspace
from .mean_ap import measure_by_people

_ADVICE = "For real figures, judge a sample with `webcars review --audit`."


@dataclass(frozen=True)
class Quality:
    headlines: list[tuple[str, str]]  # a figure and its meaning
    note: str
    by_category: dict[str, float]
    plots: list[tuple[str, str]]  # a file and its title


def describe_quality(workspace: Workspace, truth: Location | None, folder: Path) -> Quality:
    db, threshold = workspace.db, last_cut(workspace.db).threshold
    scores = np.array([score for _, _, score in gallery.every_score(db)])
    cut = last_run(db, Stage.RERANK)
    headlines = [(f"{cut.result['junk_share']:.0%}", "junk, by the model's estimate")] if cut else []
    curve, curve_title = (scores, scores), "Precision and recall, as the model expects them"
    note, by_category = f"MAP has not been measured. {_ADVICE}", {}
    if measured := measure_by_people(workspace, truth):
        report, curve = measured.report, (measured.scores, measured.good)
        note, curve_title = report.note, f"Precision and recall, by {report.pictures:,} verdicts"
        if report.audit:
            audit = report.audit
            named = {"MAP": audit.map, "precision": audit.precision, "of good pictures lost": audit.lost}
            headlines += [(f"{e.value:.1%}", f"{name} ({e.interval})") for name, e in named.items() if e]
        else:
            by_category = {r.category: r.average_precision["score"] for r in report.categories if r.average_precision}
            headlines += [(f"{report.map['score']:.1%}", "MAP, by your verdicts")] if report.map else []
            headlines += [(f"{report.cut.wrong_share:.1%}", "wrong verdicts")] if report.cut else []
    elif (earlier := last_run(db, Stage.MAP)) and earlier.result["map"] and not changes(workspace, Stage.MAP):
        note = earlier.result["note"]
        headlines.append((f"{earlier.result['map']['score']:.1%}", f"MAP, by {earlier.result['basis']}"))
    if changed := training_changes(workspace):
        note += f" The model was trained before the latest changes to: {', '.join(changed)}."

    drawn = {}
    if len(scores):
        drawn["Scores"] = plots.score_histogram(scores, scores >= threshold, threshold)
        drawn[curve_title] = plots.precision_and_recall(*curve, threshold)
    if history := require_training(db).result["history"]:
        drawn["Fine-tuning"] = plots.training_curves([Epoch(**epoch) for epoch in history])
    files = [(f"plot-{number}.png", title) for number, title in enumerate(drawn, 1)]
    for file, title in files:
        (folder / file).write_bytes(drawn[title])
    return Quality(headlines, note.replace("`", ""), by_category, files)
