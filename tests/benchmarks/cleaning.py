"""Cleaning quality on the lists with verdicts, beside cleanlab and the name-only rule.

    python tests/benchmarks/cleaning.py DATA [--seeds 3] [--ablation] [--lists NAME...]

Cells are MAP % / wrong verdicts %. The verdicts are read here only, after the product has ranked and cut.
"""

import contextlib
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import numpy as np
import peers
from sklearn.metrics import average_precision_score
from tools import parser, print_header, print_row

import webcars_cli as webcars
from webcars_cli.errors import NotReadyError
from webcars_cli.progress import SILENT
from webcars_cli.ranking.signals import OutOfFold
from webcars_cli.ranking.zero_shot import WANTED
from webcars_cli.readers.judgements import read_judgements
from webcars_cli.settings import DEFAULT_BACKBONE, TrainSettings
from webcars_cli.store.workspace import open_workspace
from webcars_cli.training.embed import Embedder

LISTS = (
    *("web-classic-cars/list", "web-modern-cars/list", "web-vegetables/list", "cifar10n/worst"),
    *(f"cars/{name}" for name in ("clean", "paper-20", "paper-40", "paper-60", "lookalike-40", "unnamed-40")),
)


def no_heads(scoring, *_):
    labelled = scoring.inputs.labelled
    return OutOfFold(np.zeros((len(labelled.rows), labelled.n_classes), np.float32), None)


# What each row takes away: settings to change, and a part to switch off where no setting does.
ABLATIONS = {
    "Default": ({}, contextlib.nullcontext()),
    "No grouping (AP+AT+R)": ({"method": "ap+at+r"}, contextlib.nullcontext()),
    "No regulariser (RGT+AT)": ({"method": "rgt+at"}, contextlib.nullcontext()),
    "Nor attention (RGT)": ({"method": "rgt"}, contextlib.nullcontext()),
    "Nor grouping (AP)": ({"method": "ap"}, contextlib.nullcontext()),
    "No head at all": ({}, patch("webcars_cli.training.scoring.cross_validate", no_heads)),
    "Attention within each picture": ({"attention_over": "picture"}, contextlib.nullcontext()),
    "No unwanted phrases": ({"builtin_unwanted": False}, contextlib.nullcontext()),
    "No names or phrases": ({}, patch("webcars_cli.model.weights.TEXT_MODELS", ())),
}
NOT_MINING = patch(
    "webcars_cli.training.negatives_and_marks.mine_negatives",
    lambda _, posterior: np.zeros(len(posterior.scores), bool),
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
    embedder = Embedder(settings, SILENT)
    with open_workspace(workspace) as opened:
        rows = list(opened.db.query("select * from manifest where role = 'train' order by category, origin"))
        pooled = np.float32(embedder.embed_images(opened.root, [(row["sha256"], row["path"]) for row in rows]).pooled)
    names, labels = np.unique([row["category"] for row in rows], return_inverse=True)
    truth = {
        (judgement.category, judgement.origin): judgement.good
        for judgement in read_judgements(listing)
        if judgement.good is not None
    }
    verdicts = np.array([truth.get((row["category"], row["origin"]), np.nan) for row in rows], dtype=float)

    def measure(scores, belongs):
        sure = ~np.isnan(verdicts)
        members = [sure & (labels == label) for label in range(len(names))]
        precisions = [average_precision_score(verdicts[m], scores[m]) for m in members if verdicts[m].std()]
        return Figures(fmean(precisions) if precisions else None, (belongs != verdicts)[sure].mean())

    issues = peers.cleanlab_issues(pooled, labels)
    figures = [
        measure(np.zeros(len(rows)), np.ones(len(rows))),
        measure(issues.label_score.to_numpy(), ~(issues.is_label_issue | issues.is_outlier_issue).to_numpy()),
    ]
    if not embedder.backbone.weights.reads_text:
        return [*figures, "-"]
    logits = pooled @ embedder.embed_phrases([WANTED.format(name) for name in names]).T
    return [*figures, measure(logits[np.arange(len(rows)), labels], logits.argmax(axis=1) == labels)]


def compare(data, workspaces, settings, seeds):
    def verdicts(workspace):
        with open_workspace(workspace) as opened:
            return np.array(opened.db.execute("select belongs from verdicts order by candidate_id").fetchall())

    print_header(
        *("List", "Keep all", "cleanlab", "Name only", "webcars", "In float32", "Same verdict %"),
        *("Junk %, estimated / true", "Accuracy %"),
    )
    for name, workspace in workspaces.items():
        listing, test_set = data / f"{name}.csv", (data / name).with_name("test.csv")
        if test_set.exists():
            webcars.import_pictures(workspace, test_set, "test")
        full, *_ = run_product(workspace, listing, replace(settings, precision="full"), seeds)
        full_verdicts = verdicts(workspace)
        ours, junk, accuracy = run_product(workspace, listing, settings, seeds)
        same = f"{100 * np.mean(verdicts(workspace) == full_verdicts):.1f}"
        keep_all, *others = run_peers(workspace, listing, settings)
        junk_shares = f"{100 * junk:.1f} / {100 * keep_all.wrong:.1f}"
        print_row(f"`{name}`", keep_all, *others, ours, full, same, junk_shares, accuracy)


def ablate(data, workspaces, settings, seeds):
    def print_figures(title, changes, switch):
        with switch:
            runs = [
                run_product(w, data / f"{n}.csv", replace(settings, **changes), seeds) for n, w in workspaces.items()
            ]
        print_row(title, *(figures for figures, *_ in runs))

    print_header("", *(f"`{name}`" for name in workspaces))
    for title, (changes, switch) in ABLATIONS.items():
        print_figures(title, changes, switch)
    for workspace in workspaces.values():
        webcars.import_pictures(workspace, data / "negatives", "negative")
    print_figures("ImageNet negatives instead of mined ones", {}, NOT_MINING)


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
