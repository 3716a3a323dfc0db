"""A simulated user who answers from the lists' verdicts: what 100 marks teach, and how often audits cover the truth.

    python tests/benchmarks/review.py DATA [--seeds 3] [--audits 200]

This is the one place where those verdicts reach a model.
"""

import shutil
import tempfile
from pathlib import Path
from statistics import fmean

import numpy as np
from tools import parser, print_header, print_row

# isort: split
from helpers import query

import webcars_cli as api
from webcars_cli.choices import Purpose
from webcars_cli.curate.review_service import START, ReviewService
from webcars_cli.ranking.metrics import precision_by_category
from webcars_cli.readers.judgements import read_judgements
from webcars_cli.report.audit import Audited, measure_audit
from webcars_cli.store import gallery
from webcars_cli.store.workspace import open_workspace

LISTS = "web-classic-cars", "web-modern-cars", "web-vegetables"
MARKS = 100


def clean(workspace, seed):
    api.train(workspace, api.TrainSettings(seed=seed))
    api.rerank(workspace)
    return {row["candidate_id"]: row for row in query(workspace, "select * from verdicts")}


def wrong_before_and_after(workspace, truth, seed):
    """Shares of wrong verdicts: on all pictures before, on the unmarked before and after, and on all after."""
    before, service, after, made = clean(workspace, seed), ReviewService(workspace, Purpose.REVIEW), START, 0
    while made < MARKS:
        page = service.page("doubtful", None, after)
        for card in [card for card in page["cards"] if card["id"] in truth][: MARKS - made]:
            service.mark(card["id"], truth[card["id"]])
            made += 1
        after = page["next"]
    later = clean(workspace, seed)
    unmarked = [number for number in truth if later[number]["decided_by"] == "model"]
    cases = (before, truth), (before, unmarked), (later, unmarked), (later, truth)
    return [fmean(verdicts[n]["belongs"] != truth[n] for n in numbers) for verdicts, numbers in cases]


def coverage(workspace, truth, audits):
    clean(workspace, 0)
    rng = np.random.default_rng(0)
    with open_workspace(workspace) as opened:
        opened.db.execute(f"delete from verdicts where candidate_id not in ({','.join(map(str, truth))})")  # the unsure
        cards = gallery.cards(opened.db, [number for number, _, _ in gallery.every_score(opened.db)])
        good, kept = np.array([truth[card.id] for card in cards]), np.array([card.reason is None for card in cards])
        labels = np.unique([card.category for card in cards], return_inverse=True)[1]
        true_map = fmean(precision_by_category(labels, good, np.array([card.score for card in cards])).values())
        true = {"precision": good[kept].mean(), "lost": 1 - kept[good].mean(), "map": true_map}
        samples = (rng.choice(len(cards), MARKS, replace=False) for _ in range(audits))
        found = [
            measure_audit(opened.db, [Audited(cards[n], good[n], kept[n], kept[n]) for n in sample])
            for sample in samples
        ]
    for name, value in true.items():
        given = [estimate for audit in found if (estimate := getattr(audit, name))]
        yield f"{fmean(e.low <= value <= e.high for e in given):.1%} ({100 * fmean(e.high - e.low for e in given):.1f})"


def main():
    options = parser(__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--audits", type=int, default=200)
    given = options.parse_args()
    taught, covered = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in LISTS:
            workspace, listing = Path(scratch, name), given.data / name / "list.csv"
            api.import_pictures(workspace, listing)
            api.dedupe(workspace)
            known = {
                (judgement.category, judgement.origin): judgement.good
                for judgement in read_judgements(listing)
                if judgement.good is not None
            }
            rows = query(workspace, "select id, category, origin from candidates")
            truth = {row["id"]: known[key] for row in rows if (key := (row["category"], row["origin"])) in known}
            copies = [shutil.copytree(workspace, Path(scratch, f"{name}-{seed}")) for seed in range(given.seeds)]
            taught[f"`{name}`"] = np.mean([wrong_before_and_after(w, truth, s) for s, w in enumerate(copies)], axis=0)
            covered[f"`{name}`"] = list(coverage(workspace, truth, given.audits))
    print_header("Wrong verdicts, %", "All, before", "Unmarked, before", "Unmarked, after", "All, after")
    for name, shares in {**taught, "Mean": np.mean(list(taught.values()), axis=0)}.items():
        print_row(name, *(f"{100 * share:.2f}" for share in shares))
    print_header("Audits that cover the truth (interval's width, points)", "Precision", "Good lost", "MAP")
    for name, cells in covered.items():
        print_row(name, *cells)


if __name__ == "__main__":
    main()
