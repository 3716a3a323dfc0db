"""How often an audit's intervals cover the truth.

python tests/benchmarks/audit.py DATA [--audits 200]
"""

import tempfile
from pathlib import Path
from statistics import fmean

import numpy as np
from lists import read_truth
from tools import parser, print_header, print_row

# isort: split
from helpers import query

import webcars_cli as api
from webcars_cli.ranking.metrics import precision_by_category
from webcars_cli.report.audit import Audited, measure_audit
from webcars_cli.store import gallery
from webcars_cli.store.workspace import open_workspace

LISTS = "web-classic-cars", "web-modern-cars", "web-vegetables"
MARKS = 100


def coverage(workspace, truth, audits):
    api.train(workspace)
    api.rerank(workspace)
    rng = np.random.default_rng(0)
    with open_workspace(workspace) as opened:
        opened.db.execute(f"delete from verdicts where candidate_id not in ({','.join(map(str, truth))})")  # the unsure
        cards = gallery.cards(opened.db, [number for number, *_ in gallery.every_score(opened.db)])
        good, kept = np.array([truth[card.id] for card in cards]), np.array([card.kept for card in cards])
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
    options.add_argument("--audits", type=int, default=200)
    given = options.parse_args()
    covered = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name in LISTS:
            workspace, listing = Path(scratch, name), given.data / name / "list.csv"
            api.import_pictures(workspace, listing)
            api.dedupe(workspace)
            known = {key: good for key, good in read_truth(listing).items() if good is not None}
            rows = query(workspace, "select id, category, origin from candidates")
            truth = {row["id"]: known[key] for row in rows if (key := (row["category"], row["origin"])) in known}
            covered[f"`{name}`"] = list(coverage(workspace, truth, given.audits))
    print_header("Audits that cover the truth (interval's width, points)", "Precision", "Good lost", "MAP")
    for name, cells in covered.items():
        print_row(name, *cells)


if __name__ == "__main__":
    main()
