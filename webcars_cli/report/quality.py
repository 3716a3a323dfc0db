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
    junk_title: str
    unmatched: int  # verdicts that were left out of the figures


def describe_quality(workspace: Workspace, truth: Location | None, folder: Path) -> Quality:
    db, threshold = workspace.db, last_cut(workspace.db).threshold
    cards = np.array([(score, is_kept) for _, _, score, is_kept in gallery.every_score(db)]).reshape(-1, 2)
    scores, kept, cut = cards[:, 0], cards[:, 1] > 0, last_run(db, Stage.RERANK)
    is_guess = not cut or cut.result.get("wrong_left") is None
    meaning = "junk, at a guess: answer the questions of webcars review" if is_guess else "junk, by your answers"
    headlines = [(f"{cut.result['junk_share']:.0%}", meaning)] if cut else []
    headlines += [(f"{cut.result['wrong_left']:,}", "verdicts may still be wrong")] if cut and not is_guess else []
    curve, curve_title = (scores, scores, kept), "Precision and recall, as the model expects them"
    note, by_category = f"MAP has not been measured. {_ADVICE}", {}
    if measured := measure_by_people(workspace, truth):
        report, curve = measured.report, (measured.scores, measured.good, measured.kept)
        note, curve_title = report.note, f"Precision and recall, by {report.pictures:,} verdicts"
        left_out = f", leaving out {report.unmatched:,} that matched nothing" if report.unmatched else ""
        if report.audit:
            audit = report.audit
            named = {"MAP": audit.map, "precision": audit.precision, "of good pictures lost": audit.lost}
            headlines += [(f"{e.value:.1%}", f"{name} ({e.interval})") for name, e in named.items() if e]
        else:
            by_category = {r.category: r.average_precision["score"] for r in report.categories if r.average_precision}
            headlines += [(f"{report.map['score']:.1%}", f"MAP, by your verdicts{left_out}")] if report.map else []
            headlines += [(f"{report.cut.wrong_share:.1%}", "wrong verdicts")] if report.cut else []
    elif (earlier := last_run(db, Stage.MAP)) and earlier.result["map"] and not changes(workspace, Stage.MAP):
        note = earlier.result["note"]
        headlines.append((f"{earlier.result['map']['score']:.1%}", f"MAP, by {earlier.result['basis']}"))
    if changed := training_changes(workspace):
        note += f" The model was trained before the latest changes to: {', '.join(changed)}."

    drawn = {}
    if len(scores):
        drawn["Scores"] = plots.score_histogram(scores, kept, threshold)
    if len(curve[0]):
        drawn[curve_title] = plots.precision_and_recall(*curve)
    if history := require_training(db).result["history"]:
        drawn["Fine-tuning"] = plots.training_curves([Epoch(**epoch) for epoch in history])
    files = [(f"plot-{number}.png", title) for number, title in enumerate(drawn, 1)]
    for file, title in files:
        (folder / file).write_bytes(drawn[title])
    junk_title, unmatched = "Junk (guess)" if is_guess else "Junk (est.)", measured.report.unmatched if measured else 0
    return Quality(headlines, note.replace("`", ""), by_category, files, junk_title, unmatched)
