"""Fit every fitted number, on all the lists and then with each data set left out in turn.

    python tests/benchmarks/fit.py DATA [--only SET...]

It writes webcars_cli/ranking/fitted.json, and held_out.json beside this file for the other benchmarks.
This is the one place where the lists' verdicts reach the default.
"""

import itertools
import json
import tempfile
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from lists import HELD_OUT, LIMITS, LISTS, data_set, read_truth
from loky import ProcessPoolExecutor
from scipy.optimize import minimize
from tools import parser, print_header, print_row

import webcars_cli as webcars
from webcars_cli.embedding.embed import Embedder
from webcars_cli.model.weights import TEXT_MODELS
from webcars_cli.parallel import CORES
from webcars_cli.progress import SILENT
from webcars_cli.ranking import fitted
from webcars_cli.ranking.active.features import answer_features
from webcars_cli.ranking.active.learner import Answers, Learner
from webcars_cli.ranking.active.questions import choose_questions
from webcars_cli.ranking.labels import Labels
from webcars_cli.ranking.metrics import precision_by_category
from webcars_cli.ranking.mixture import BELONGS, EXPECTED_PRIORS, KINDS, estimate_priors, log_odds, probabilities
from webcars_cli.ranking.posterior import Posterior, next_source
from webcars_cli.records import Category, Features
from webcars_cli.store import scores
from webcars_cli.store.workspace import open_workspace
from webcars_cli.training.negatives_and_marks import Supervision
from webcars_cli.training.scoring import mining, score_with_heads, score_without_model

SETTINGS = webcars.TrainSettings()
# The signals that each round does without. The probe waits until there are scores worth learning from.
WITHOUT = *2 * [{"probe", "detector", "weak_lead"}], {"detector", "margin"}, {"margin"}
# Lists that have little room for error count for more, and in the last round more again until they keep their limits.
LIST_WEIGHTS = {name: 2 if name in LIMITS else 1 for name in LISTS} | {"cars/paper-20": 0, "cars/paper-40": 0}
ROOM = 0.97  # of a limit
CUT_WEIGHT = 0.3
SWITCHES = {}, {"builtin_unwanted": False}, {"reads_text": False}
RIDGE, LOG_LOSS = 1e-4, 0.3
# With nothing to go on, a kind's share must fall. The last kind is for gross outliers, and no floor under every score.
HIGHEST_OFFSETS = {"other class": 0, "related": 0, "unrelated": -3}
START = {kind: {"offset": -1.5, **dict.fromkeys(signals, 0.3)} for kind, signals in KINDS.items()}
LEARNERS = [
    fitted.LearnerPrior(trust, 1.0, 4.0, residual, category)
    for trust, residual, category in itertools.product((0.15, 0.22), (8.0, 14.0), (3.0, 5.0))
]


@dataclass(frozen=True)
class Crawl:
    """A row for each copy group, with how many of its pictures are good and bad."""

    name: str
    features: Features
    categories: np.ndarray
    groups: np.ndarray
    good: np.ndarray
    bad: np.ndarray
    weight: float
    is_cut: bool = False
    builtin_unwanted: bool = True
    reads_text: bool = True

    def cut(self, rows, categories=None, misfiled=False, weight=CUT_WEIGHT):
        categories = np.broadcast_to(self.categories if categories is None else categories, len(self.good))
        good, bad = np.where(misfiled, 0, self.good), np.where(misfiled, 1, self.bad)
        parts = self.features, categories, self.groups, good, bad
        return Crawl(self.name, *(part[rows] for part in parts), weight, is_cut=True)

    def loss(self, chances):
        """The Brier score, which a list's own mistakes cannot sway, and some log loss, which orders the sure ones."""
        good, bad = torch.tensor(self.good), torch.tensor(self.bad)
        errors = 1 - chances, chances
        if_good, if_bad = (error**2 - LOG_LOSS * (1.001 - error).log() for error in errors)
        return (good @ if_good + bad @ if_bad) / (good + bad).sum()

    def wrong(self, belongs):
        return (self.good @ ~belongs + self.bad @ belongs) / (self.good + self.bad).sum()


def load(data, name, embedder):
    truth = read_truth(data / f"{name}.csv")
    with tempfile.TemporaryDirectory() as workspace:
        webcars.import_pictures(workspace, data / f"{name}.csv")
        webcars.dedupe(workspace)
        with open_workspace(workspace) as opened:
            groups = scores.training_copy_groups(opened.db)
            features = embedder.embed_images(opened.root, [group.file for group in groups])
            row_of = {(group.category, group.sha256): row for row, group in enumerate(groups)}
            good, bad = np.zeros((2, len(groups)))
            members = "select category, origin, copy_group from candidates join copies using (sha256)"
            for category, origin, leader in opened.db.execute(members):
                good[row_of[category, leader]] += truth[category, origin] is True
                bad[row_of[category, leader]] += truth[category, origin] is False
    categories, leaders = np.array(list(row_of)).T
    return Crawl(name, features, categories, leaders, good, bad, LIST_WEIGHTS.get(name, 1))


def cuts(crawls):
    """Crawls that no list is, in order: clean; with a category of junk; with one misfiled; of one category; broad;
    broad and clean; nearly clean; and of one category with strays, also with no phrases and with no text.
    """
    rng, by_name = np.random.default_rng(0), {data_set(crawl.name): crawl for crawl in crawls}

    def each(*names):
        return (by_name[name] for name in names if name in by_name)

    for crawl in each("web-sports", "web-mushrooms", "web-classic-cars", "web-pokemon"):
        yield crawl.cut(crawl.good > 0)
    for crawl in each("web-classic-cars", "web-mushrooms", "web-oak-leaves"):
        first = crawl.categories == crawl.categories[0]
        bad, good = (np.flatnonzero(first & (counts > 0)) for counts in (crawl.bad, crawl.good))
        yield crawl.cut(np.r_[bad[:81], good[: len(bad[:81]) // 9], np.flatnonzero(~first)])
    for crawl in each("web-classic-cars", "web-pokemon"):
        others = crawl.categories != crawl.categories[-1]
        misfiled = np.isin(np.arange(len(others)), rng.permutation(np.flatnonzero(others & (crawl.good > 0)))[:60])
        yield crawl.cut(others, np.where(misfiled, crawl.categories[-1], crawl.categories), misfiled)
    for crawl in each("web-classic-cars", "web-mushrooms"):
        yield crawl.cut(crawl.categories == crawl.categories[0])
    for name, subject in (("web-sports", "sport"), ("web-vegetables", "vegetable"), ("web-pokemon", "pokemon")):
        yield from (crawl.cut(slice(None), subject, weight=CUT_WEIGHT / 2) for crawl in each(name))
    for name, subject in (("web-sports", "sport"), ("flickr-dishes", "japanese food")):
        yield from (crawl.cut(crawl.good > 0, subject) for crawl in each(name))
    for crawl in each("web-sports", "web-mushrooms", "web-classic-cars", "web-vegetables"):
        good = np.flatnonzero(crawl.good > 0)
        yield crawl.cut(np.r_[good, rng.choice(np.flatnonzero(crawl.bad), len(good) // 40, replace=False)])
    for crawl, switches in itertools.product(
        each("web-mushrooms", "web-pokemon", "web-sports", "web-classic-cars"), SWITCHES
    ):
        first = crawl.categories == crawl.categories[0]
        own, others = (np.flatnonzero(side & (crawl.good > 0)) for side in (first, ~first))
        rows = np.r_[own, rng.choice(others, len(own) // 12, replace=False)]
        yield replace(crawl.cut(rows, crawl.categories[0], ~first), **switches)


def using(rounds):
    return patch.object(fitted, "load", lambda: fitted.Fitted(rounds, LEARNERS[0]))


def first_scores(crawl, embedder, rounds):
    names, labels = np.unique(crawl.categories, return_inverse=True)
    given = Labels(labels, crawl.groups), list(map(Category, names)), Supervision.unmarked(len(labels))
    settings = replace(SETTINGS, builtin_unwanted=crawl.builtin_unwanted)
    with using(rounds), patch("webcars_cli.model.weights.TEXT_MODELS", TEXT_MODELS * crawl.reads_text):
        return score_without_model(crawl.features, *given, settings, embedder)


def with_heads(scoring, rounds):
    with using(rounds):
        return score_with_heads(mining(scoring, SETTINGS), SETTINGS, np.random.default_rng(0), SILENT)


class TensorLabels:
    """As much of `Labels` as the priors need."""

    def __init__(self, labelled):
        self.labels, self._count = torch.tensor(labelled.labels), labelled.n_classes

    def totals(self, values):
        return values.new_zeros(self._count, values.shape[1]).index_add(0, self.labels, values)


def fit_round(crawls, posteriors, without):
    """The weights with the least loss. None may be negative."""
    unused = {("related", name) for name in without}
    keys = [(kind, name) for kind, weights in START.items() for name in weights if (kind, name) not in unused]
    is_offset = np.array([name == "offset" for _, name in keys])

    def as_weights(values):
        return {kind: {n: float(v) for (k, n), v in zip(keys, values, strict=True) if k == kind} for kind in KINDS}

    # The log odds are linear in the weights, so each weight's part in them can be worked out once.
    units = list(map(as_weights, np.eye(len(keys))))
    parts = [torch.tensor(np.stack([log_odds(p.source.signals, unit) for unit in units], -1)) for p in posteriors]
    labels, total = [TensorLabels(p.inputs.labelled) for p in posteriors], sum(crawl.weight for crawl in crawls)

    def loss_and_gradient(values):
        weights = torch.tensor(values, requires_grad=True)
        loss = RIDGE * weights[~is_offset].square().sum()
        for crawl, part, labelled in zip(crawls, parts, labels, strict=True):
            odds = part @ weights
            shares = estimate_priors(odds, labelled, torch.ones(len(odds)), torch.tensor(EXPECTED_PRIORS))
            loss = loss + crawl.weight / total * crawl.loss(probabilities(odds, shares[labelled.labels])[:, BELONGS])
        return 10 * loss.item(), 10 * torch.autograd.grad(loss, weights)[0].numpy()

    bounds = [(None, HIGHEST_OFFSETS[kind]) if name == "offset" else (0, None) for kind, name in keys]
    start = [START[kind][name] for kind, name in keys]
    return as_weights(minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-6).x.round(3))


def is_near_limit(crawl, posterior):
    if crawl.is_cut or crawl.name not in LIMITS:
        return False
    (least_map, most_wrong), sure = LIMITS[crawl.name], crawl.good != crawl.bad
    precisions = precision_by_category(
        posterior.inputs.labelled.labels[sure], crawl.good[sure] > 0, posterior.scores[sure]
    )
    shortfall = 100 - 100 * np.mean([*precisions.values()] or 1)
    return shortfall > ROOM * (100 - least_map) or 100 * crawl.wrong(posterior.scores >= 0.5) > ROOM * most_wrong


def fit_rounds(crawls, embedder):
    """Each round is fitted on the signals that the rounds before it leave."""
    scorings, rounds = [first_scores(crawl, embedder, [START, START]) for crawl in crawls], []
    posteriors = [None] * len(crawls)
    for without in WITHOUT[:-1]:
        posteriors = [
            Posterior(scoring.inputs, next_source(scoring.inputs, last, scoring.supervision.typical), START)
            for scoring, last in zip(scorings, posteriors, strict=True)
        ]
        rounds.append(fit_round(crawls, posteriors, without))
        posteriors = [replace(posterior, weights=rounds[-1]) for posterior in posteriors]
    posteriors = [
        with_heads(replace(s, posterior=p), [START]).posterior for s, p in zip(scorings, posteriors, strict=True)
    ]
    for _ in range(9):
        last = fit_round(crawls, posteriors, WITHOUT[-1])
        posteriors = [replace(posterior, weights=last) for posterior in posteriors]
        over = [is_near_limit(crawl, posterior) for crawl, posterior in zip(crawls, posteriors, strict=True)]
        if not any(over):
            break
        crawls = [
            replace(crawl, weight=crawl.weight * 1.5**is_over) for crawl, is_over in zip(crawls, over, strict=True)
        ]
    return [*rounds, last], posteriors


def wrong_with_answers(crawl, posterior, prior, batches=10, size=10):
    """The share of wrong verdicts after each batch of a simulated user's answers."""
    features = answer_features(posterior, posterior.scores, np.zeros(len(crawl.good), bool), prior)
    asked, truth, shares = np.arange(0), crawl.good > crawl.bad, []
    for _ in range(batches + 1):
        sure = asked[(crawl.good != crawl.bad)[asked]]
        learner = Learner(features, Answers(sure, truth[sure], np.ones(len(sure))))
        belongs = learner.scores() >= 0.5
        belongs[sure] = truth[sure]
        shares.append(crawl.wrong(belongs))
        asked = np.r_[asked, choose_questions(learner, np.setdiff1d(np.arange(len(truth)), asked), size, 0.5)]
    return shares[1:]


def fit_learner(crawls, posteriors):
    """The prior under which simulated answers leave fewest wrong verdicts, on the whole lists but the planted ones."""
    pairs = [(c, p) for c, p in zip(crawls, posteriors, strict=True) if not c.is_cut and data_set(c.name) != "cars"]
    return min(LEARNERS, key=lambda prior: np.mean([wrong_with_answers(*pair, prior) for pair in pairs]))


def fit_without(crawls, left_out):
    """The numbers, and the wrong verdicts on the lists left out, or with none left out on all of them."""
    embedder = Embedder(SETTINGS, SILENT)
    used = [crawl for crawl in crawls if data_set(crawl.name) != left_out and crawl.weight]
    used += cuts(used)
    rounds, posteriors = fit_rounds(used, embedder)
    wrong = {
        crawl.name: crawl.wrong(with_heads(first_scores(crawl, embedder, rounds), rounds).scores >= 0.5)
        for crawl in crawls
        if left_out in (None, data_set(crawl.name))
    }
    return asdict(fitted.Fitted(rounds, fit_learner(used, posteriors))), wrong


def main():
    options = parser(__doc__)
    options.add_argument("data", type=Path, help="the folder that holds the lists")
    options.add_argument("--only", nargs="*", metavar="SET", help="leave out only these data sets")
    given = options.parse_args()
    embedder = Embedder(SETTINGS, SILENT)
    crawls = [load(given.data, name, embedder) for name in LISTS]
    sets = list(dict.fromkeys(map(data_set, LISTS))) if given.only is None else given.only
    with ProcessPoolExecutor(CORES, env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}) as pool:
        results = pool.map(partial(fit_without, crawls), [None, *sets])
        numbers, wrong = next(results)
        Path(fitted.__file__).with_suffix(".json").write_text(json.dumps(numbers, indent=1) + "\n")
        folds = list(results)
    lines = [f'"{name}": {json.dumps(found)}' for name, (found, _) in zip(sets, folds, strict=True)]
    HELD_OUT.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    held_out = {name: f"{100 * share:.2f}" for _, shares in folds for name, share in shares.items()}
    print_header("Wrong verdicts, %", "Left out of the fit", "In the fit")
    for name, share in wrong.items():
        print_row(f"`{name}`", held_out.get(name, "-"), f"{100 * share:.2f}")


if __name__ == "__main__":
    main()
