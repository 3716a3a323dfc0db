"""Does cleaning pay? One small network is trained on the raw list, on cleanlab's selection and on our export.

    python tests/benchmarks/proof.py DATA SCRATCH [--lists NAME...] [--seeds 3] [--sampling]

Each gets the same steps, by plain cross-entropy on its labels, and is tested on good pictures that none has seen.
`--sampling` instead compares the two ways in which `train --finetune` can draw its pictures.
"""

from pathlib import Path
from random import Random
from statistics import fmean

import numpy as np
from lists import left_out, read_truth
from peers import cleanlab_verdicts
from tools import parser, print_header, print_row

# isort: split
from fetch_weights import SMALL_BACKBONE
from helpers import exported, query, write_table

import webcars_cli as api
from webcars_cli.model.finetune_model import StudentModel
from webcars_cli.model.sampling import TrainingData
from webcars_cli.model.weights import find_weights
from webcars_cli.progress import SILENT
from webcars_cli.training.finetune import Finetuner

LISTS = ("cars/paper-40", "web-sports/list")
NETWORK, SIDE = "timm/mobilenetv3_small_100.lamb_in1k", 160
DRAWN = 16_000  # pictures, in 500 steps
TEST_SHARE = 0.35  # of the good pictures, where the list has no test set of its own


def prepare(listing, workspace):
    """Import the list, and a test set: the one beside it, or some of its own good pictures."""
    truth, tests = read_truth(listing), listing.with_name("test.csv")
    if not tests.exists():
        good = sorted(key for key, verdict in truth.items() if verdict)
        held = Random(0).sample(good, round(TEST_SHARE * len(good)))
        truth = {key: verdict for key, verdict in truth.items() if key not in held}
        tests = write_table(workspace.with_suffix(".test.csv"), "category,path", held)
    api.import_pictures(workspace, write_table(workspace.with_suffix(".csv"), "category,path", truth))
    api.import_pictures(workspace, tests, "test")
    return truth


def selections(name, workspace):
    """The rows of the manifest that each would train on. No selection holds a copy of a test picture."""
    with left_out(name):
        api.train(workspace)
    api.rerank(workspace)
    ours = {(row["category"], row["sha256"]) for row in exported(api.export_clean(workspace).folder)}
    manifest = api.load_manifest(workspace).to_pylist()
    usable = [row["role"] == "train" and row["reason"] != "in-test-set" for row in manifest]
    raw = [row for row, is_usable in zip(manifest, usable, strict=True) if is_usable]
    labels = np.unique([row["category"] for row in raw], return_inverse=True)[1]
    _, kept = cleanlab_verdicts(api.load_embeddings(workspace)[usable], labels)
    return {
        "Raw": raw,
        "cleanlab": [row for row, keeps in zip(raw, kept, strict=True) if keeps],
        "webcars": [row for row in raw if row["kept"] and (row["category"], row["sha256"]) in ours],
    }


def accuracy(workspace, raw, chosen, tests, seed):
    rows, names = [*raw, *tests], sorted({row["category"] for row in raw})
    labels = np.array([names.index(row["category"]) for row in rows])
    drawn = np.isin([id(row) for row in rows], [id(row) for row in chosen]).astype(float)
    settings = api.StudentSettings(epochs=1, image_size=SIDE, seed=seed).as_training(NETWORK, "auto")
    settings = api.TrainSettings(**vars(settings) | {"passes": (DRAWN - 1) / len(chosen)})
    files = [(row["sha256"], row["path"]) for row in rows]
    finetuner = Finetuner(workspace, files, find_weights(NETWORK, SILENT), SILENT, StudentModel)
    model = finetuner.fit(TrainingData(len(names), labels, drawn, []), settings).model
    return np.mean(finetuner.predict(model, np.arange(len(raw), len(rows))).logits.argmax(axis=1) == labels[len(raw) :])


def compare_sampling(name, workspace, truth, seeds):
    side = 2 * min(query(workspace, "select max(height) as side from manifest")[0]["side"], 56)
    print_header(f"{name}, {side} px", "Accuracy, %", "By seed", "Wrong verdicts, %")
    for sampling in ("even", "score"):
        found, wrong = [], []
        for seed in range(seeds):
            tuning = {"finetune": True, "image_size": side, "epochs": 5, "step_groups": 8, "sampling": sampling}
            with left_out(name):
                api.train(workspace, api.TrainSettings(backbone=SMALL_BACKBONE, seed=seed, **tuning))
            api.rerank(workspace)
            found.append(100 * api.report_accuracy(workspace).accuracy)
            judged = [
                (row["belongs"], truth[row["category"], row["origin"]])
                for row in query(workspace)
                if row["role"] == "train"
            ]
            wrong.append(100 * fmean(belongs != good for belongs, good in judged if good is not None))
        print_row(sampling, f"{fmean(found):.1f}", ", ".join(f"{one:.1f}" for one in found), f"{fmean(wrong):.1f}")


def main():
    options = parser(__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("scratch", type=Path)
    options.add_argument("--lists", nargs="+", default=LISTS)
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--sampling", action="store_true")
    given = options.parse_args()
    given.scratch.mkdir(parents=True, exist_ok=True)
    for name in given.lists:
        truth = prepare(given.data / f"{name}.csv", workspace := given.scratch.resolve() / name.replace("/", "-"))
        if given.sampling:
            compare_sampling(name, workspace, truth, given.seeds)
            continue
        chosen, tests = selections(name, workspace), query(workspace, "select * from manifest where role = 'test'")
        print_header(f"{name}, {len(tests)} test pictures", "Pictures", "Bad, %", "Accuracy, %", "By seed")
        for title, rows in chosen.items():
            bad = fmean(truth[row["category"], row["origin"]] is False for row in rows)
            found = [100 * accuracy(workspace, chosen["Raw"], rows, tests, seed) for seed in range(given.seeds)]
            print_row(
                title, len(rows), f"{100 * bad:.0f}", f"{fmean(found):.1f}", ", ".join(f"{one:.1f}" for one in found)
            )


if __name__ == "__main__":
    main()
