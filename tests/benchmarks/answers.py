"""Wrong verdicts against the number of a simulated user's answers, beside two peers given as many.

    python tests/benchmarks/answers.py DATA [--seeds 3] [--lists NAME...] [--together]

Answers come from the lists' verdicts, five at a time. An unsure one uses up a question, and teaches nothing.
Each list is cleaned with the numbers that were fitted without it; `--together` has the shipped ones.
"""

import shutil
import tempfile
from contextlib import nullcontext
from pathlib import Path
from random import Random

import numpy as np
import peers
from lists import LISTS, SUBJECTS, embeddings, left_out, read_truth
from tools import parser, print_header, print_row

# isort: split
from helpers import query, write_table

import webcars_cli as api
from webcars_cli.store.marks import WORDS

COUNTS, BATCH = (0, 20, 40, 100), 5


class User:
    def __init__(self, workspace, truth):
        self.workspace, self.truth = workspace, truth

    def copy(self, name):
        return User(
            shutil.copytree(self.workspace, self.workspace.with_name(f"{self.workspace.name}-{name}")), self.truth
        )

    def give(self, verdicts):
        rows = [(*key, WORDS[good]) for key, good in verdicts.items()]
        api.import_marks(self.workspace, write_table(self.workspace / "answers.csv", "category,origin,verdict", rows))

    def mistakes(self):
        """The share of wrong verdicts in per cent, those verdicts, and the result of `rerank`."""
        result = api.rerank(self.workspace)
        found = {(row["category"], row["origin"]): row["belongs"] for row in query(self.workspace)}
        sure = {key: good for key, good in self.truth.items() if good is not None}
        wrong = {key: good for key, good in sure.items() if found[key] != good}
        return 100 * len(wrong) / len(sure), wrong, result

    def answer(self, start, stop, slips=()):
        for first in range(start, stop, BATCH):
            asked = [
                (question.category, question.origin) for question in api.next_questions(self.workspace, BATCH).questions
            ]
            truths = enumerate((self.truth[key] for key in asked), first)
            self.give(
                dict(zip(asked, (good if good is None else good != (n in slips) for n, good in truths), strict=True))
            )

    def curve(self, slips=()):
        found = []
        for start, stop in zip((0, *COUNTS), COUNTS, strict=False):
            self.answer(start, stop, slips)
            found.append(self.mistakes())
        return found


def one_seed(imported, seed):
    user, rng = imported.copy(seed), Random(seed)
    api.train(user.workspace, api.TrainSettings(seed=seed))
    slipping, correcting = user.copy("slips"), user.copy("corrections")
    curve = user.curve()
    slipped = slipping.curve([first + rng.randrange(20) for first in range(0, COUNTS[-1], 20)])
    bad_kept = sorted(key for key, good in curve[0][1].items() if not good)
    if bad_kept:
        correcting.give(dict.fromkeys(rng.sample(bad_kept, min(20, len(bad_kept))), False))
    api.train(user.workspace)
    _, wrong, at_40 = curve[2]
    return {
        "webcars": [share for share, *_ in curve],
        "slips": [share for share, *_ in slipped[1:]],
        "further": [correcting.mistakes()[0], user.mistakes()[0]],
        "junk": [100 * curve[0][2].junk_share, 100 * at_40.junk_share],
        "left": [at_40.wrong_left or 0, len(wrong)],
    }


def measure(title, listings, seeds):
    with tempfile.TemporaryDirectory() as scratch:
        user = User(Path(scratch, "workspace"), {})
        for listing in listings:
            api.import_pictures(user.workspace, listing)
            user.truth |= read_truth(listing)
        api.dedupe(user.workspace)
        runs = [one_seed(user, seed) for seed in range(seeds)]
        pooled, labels, verdicts = embeddings(user.workspace, user.truth, api.TrainSettings())
    found = {name: np.mean([run[name] for run in runs], axis=0) for name in runs[0]}
    found["junk"] = [*found["junk"], 100 * (1 - np.nanmean(verdicts))]
    found["cleanlab"] = peers.cleanlab_with_answers(pooled, labels, verdicts, COUNTS)
    curves = [peers.uncertainty_sampling(pooled, labels, verdicts, COUNTS[1:], BATCH, seed) for seed in range(seeds)]
    cells = [found["webcars"], found["cleanlab"], np.mean(curves, axis=0)]
    cells += [found[name] for name in ("slips", "further", "junk", "left")]
    show(title, cells)
    return cells


def show(title, cells):
    print_row(title, *(" / ".join(f"{value:.1f}" for value in cell) for cell in cells))


def main():
    options = parser(__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("--lists", nargs="*", default=LISTS, metavar="NAME")
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--together", action="store_true", help="also put the five subjects in one workspace")
    options.add_argument("--shipped", action="store_true", help="use the numbers that were fitted on all the lists")
    given = options.parse_args()
    print_header(
        *(
            "Wrong verdicts, %",
            "webcars, 0 / 20 / 40 / 100",
            "cleanlab, the same",
            "Logistic regression, 20 / 40 / 100",
        ),
        *(
            "One slip in 20",
            "20 drops alone / 100 and `train`",
            "Junk %: guess / at 40 / true",
            "Wrong at 40: said / true",
        ),
    )
    found = {}
    for name in given.lists:
        with nullcontext() if given.shipped else left_out(name):
            found[name] = measure(f"`{name}`", [given.data / f"{name}.csv"], given.seeds)
    if found.keys() >= set(SUBJECTS):
        show(
            "Mean of the five subjects", [np.mean(cell, axis=0) for cell in zip(*map(found.get, SUBJECTS), strict=True)]
        )
    if given.together:
        measure("The five in one workspace", [given.data / f"{name}.csv" for name in SUBJECTS], given.seeds)


if __name__ == "__main__":
    main()
