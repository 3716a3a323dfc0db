"""Cleaning quality on the lists with verdicts, beside cleanlab and the name-only rule.

    python tests/benchmarks/cleaning.py DATA [--seeds 3] [--ablation] [--lists NAME...]

Cells are MAP % / wrong verdicts %. The verdicts are read only after the product has ranked and cut.
"""

import contextlib
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import numpy as np
import peers
from lists import LISTS, embeddings, left_out, read_truth
from sklearn.metrics import average_precision_score
from tools import parser, print_header, print_row

import webcars_cli as webcars
from webcars_cli.embedding.embed import Embedder
from webcars_cli.errors import NotReadyError
from webcars_cli.progress import SILENT
from webcars_cli.ranking import fitted
from webcars_cli.ranking.signals import OutOfFold
from webcars_cli.ranking.vocabulary import PLAIN
from webcars_cli.settings import DEFAULT_BACKBONE, TrainSettings


def without(*signals):
    """The shipped numbers, less these signals' weights. The others are not fitted again."""
    rounds = [
        {kind: {name: w for name, w in weights.items() if name not in signals} for kind, weights in kinds.items()}
        for kinds in fitted.load().rounds
    ]
    numbers = replace(fitted.load(), rounds=rounds)
    return patch.object(fitted, "load", lambda: numbers)


def no_heads(scoring, *_):
    labelled = scoring.inputs.labelled
    return OutOfFold(np.zeros((len(labelled.rows), labelled.n_classes), np.float32), None)


# What each column takes away: settings to change, and a part to switch off where no setting does.
ABLATIONS = {
    "Default": ({}, contextlib.nullcontext()),
    "No grouping": ({"method": "ap+at+r"}, contextlib.nullcontext()),
    "No regulariser": ({"method": "rgt+at"}, contextlib.nullcontext()),
    "Plain AP": ({"method": "ap"}, contextlib.nullcontext()),
    "No head": ({}, patch("webcars_cli.training.scoring.cross_validate", no_heads)),
    "Attention by picture": ({"attention_over": "picture"}, contextlib.nullcontext()),
    "No probe": ({}, without("probe")),
    "No templates": ({}, without("templates")),
    "No vocabulary": ({}, without("stand_out", "relative_stand_out", "junk_match", "margin", "weak_lead")),
    "No phrases": ({"builtin_unwanted": False}, contextlib.nullcontext()),
    "No text": ({}, patch("webcars_cli.training.scoring.match_phrases", lambda *_: None)),
}
NOT_MINING = patch(
    "webcars_cli.training.negatives_and_marks.mine_negatives",
    lambda scores, _: np.zeros(len(scores), bool),
)


@dataclass
class Figures:
    map: float | None
    wrong: float

    def __str__(self):
        return f"{'-' if self.map is None else f'{100 * self.map:.2f}'} / {100 * self.wrong:.2f}"


def run_product(workspace, listing, settings, seeds):
    """The figures, the estimated share of junk and the test accuracy, each averaged over the seeds."""
    reports, junk, accuracies = [], [], []
    for seed in range(seeds):
        webcars.train(workspace, replace(settings, seed=seed))
        junk.append(webcars.rerank(workspace).junk_share)
        reports.append(webcars.report_map(workspace, listing))
        with contextlib.suppress(NotReadyError):  # no test set, or none under these names
            accuracies.append(webcars.report_accuracy(workspace).accuracy)
    mean_map = fmean(report.map["score"] for report in reports) if reports[0].map else None
    figures = Figures(mean_map, fmean(report.cut.wrong_share for report in reports))
    return figures, fmean(junk), f"{100 * fmean(accuracies):.1f}" if accuracies else "-"


def run_peers(workspace, listing, settings):
    """Keeping everything, cleanlab, and the name-only rule, on the product's own embeddings."""
    embedder, truth = Embedder(settings, SILENT), read_truth(listing)
    pooled, labels, verdicts = embeddings(workspace, truth, settings)
    names = sorted({category for category, _ in truth})

    def measure(scores, belongs):
        sure = ~np.isnan(verdicts)
        members = [sure & (labels == label) for label in range(len(names))]
        precisions = [average_precision_score(verdicts[m], scores[m]) for m in members if verdicts[m].std()]
        return Figures(fmean(precisions) if precisions else None, (belongs != verdicts)[sure].mean())

    figures = [measure(np.zeros(len(labels)), np.ones(len(labels))), measure(*peers.cleanlab_verdicts(pooled, labels))]
    if not embedder.backbone.weights.reads_text:
        return [*figures, "-"]
    logits = pooled @ embedder.embed_phrases([PLAIN.format(name) for name in names]).T
    return [*figures, measure(logits[np.arange(len(labels)), labels], logits.argmax(axis=1) == labels)]


def compare(data, workspaces, settings, seeds):
    print_header(
        *("List", "Keep all", "cleanlab", "Name only", "webcars, left out of the fit", "As shipped"),
        *("Junk %, guessed / true", "Accuracy %"),
    )
    for name, workspace in workspaces.items():
        listing, test_set = data / f"{name}.csv", (data / name).with_name("test.csv")
        with left_out(name):
            unseen, junk, _ = run_product(workspace, listing, settings, seeds)
        if test_set.exists():
            webcars.import_pictures(workspace, test_set, "test")
        shipped, _, accuracy = run_product(workspace, listing, settings, seeds)
        keep_all, *others = run_peers(workspace, listing, settings)
        junk_shares = f"{100 * junk:.1f} / {100 * keep_all.wrong:.1f}"
        print_row(f"`{name}`", keep_all, *others, unseen, shipped, junk_shares, accuracy)


def ablate(data, workspaces, settings, seeds):
    def wrong(name, changes, switch):
        with switch:
            figures, *_ = run_product(workspaces[name], data / f"{name}.csv", replace(settings, **changes), seeds)
        return f"{100 * figures.wrong:.1f}"

    print_header("Wrong verdicts, %", *ABLATIONS, "ImageNet negatives")
    for name, workspace in workspaces.items():
        cells = [wrong(name, *ablation) for ablation in ABLATIONS.values()]
        webcars.import_pictures(workspace, data / "negatives", "negative")
        print_row(f"`{name}`", *cells, wrong(name, {}, NOT_MINING))


def main():
    options = parser(__doc__)
    options.add_argument("data", type=Path, help="the folder that holds the lists")
    options.add_argument("--lists", nargs="+", default=LISTS, metavar="NAME")
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--backbone", default=DEFAULT_BACKBONE)
    options.add_argument("--precision", default="fast")
    options.add_argument("--ablation", action="store_true", help="take parts away instead of comparing with peers")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        workspaces = {name: Path(scratch, name) for name in arguments.lists}
        for name, workspace in workspaces.items():
            webcars.import_pictures(workspace, arguments.data / f"{name}.csv")
        benchmark = ablate if arguments.ablation else compare
        benchmark(
            arguments.data,
            workspaces,
            TrainSettings(backbone=arguments.backbone, precision=arguments.precision),
            arguments.seeds,
        )


if __name__ == "__main__":
    main()
