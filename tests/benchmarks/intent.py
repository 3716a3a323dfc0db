"""Saying what is wanted, by phrases and by examples; and categories that are mostly or wholly wrong.

    python tests/benchmarks/intent.py DATA [--seeds 3]

Cells give each seed's figure. A seed also chooses the examples, and the pictures of the wrong categories.
"""

import csv
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

from tools import parser, print_header, print_row

# isort: split
from helpers import query, write_table

import webcars_cli as api

INTERIOR = "the interior of a {}"
DESCRIBING = {
    "web-classic-cars": {INTERIOR: "interior", "a toy {}": "drawing-toy"},
    "web-mushrooms": {"a cooked dish made with {}": "dish"},
    "web-pokemon": {"a plush toy": "toy"},
    "web-sports": {"an empty {} court": "place"},
}
DESCRIBING_NOTHING = ("a blurry photo of a {}", "very dark", "an elephant", "a {} on the moon", "a {} underwater")


def read_list(data, name):
    with (data / name / "list.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    return [
        {**row, "path": (data / name / row["path"]).resolve(), "kind": row["kind"] or row["verdict"]} for row in rows
    ]


def clean(rows, examples=(), **settings):
    """The rows with the manifest's `belongs` and `reason`, and the result of `rerank`."""
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Path(scratch, "workspace")
        for role, listed in (("train", rows), ("example", examples)):
            if listed:
                cells = [(row["category"], row["path"]) for row in listed]
                api.import_pictures(workspace, write_table(Path(scratch, "list.csv"), "category,path", cells), role)
        api.train(workspace, api.TrainSettings(**settings))
        result = api.rerank(workspace)
        found = {(row["category"], row["origin"]): row for row in query(workspace) if row["role"] == "train"}
    return [{**found[row["category"], str(row["path"])], **row} for row in rows], result


def kept(rows, kind):
    return f"{sum(row['belongs'] for row in rows if row['kind'] == kind)} of {sum(row['kind'] == kind for row in rows)}"


def wanted(cars, seeds):
    print_header("Asking for interiors", "Interiors kept", "Good exteriors kept")
    interiors = [row for row in cars if row["kind"] == "interior"]
    of_one = [row for row in interiors if row["category"] == interiors[0]["category"]]
    ways = {
        f'`--wanted "{INTERIOR}"`': lambda _: {"wanted": INTERIOR},
        "Five examples": lambda seed: {"examples": Random(seed).sample(interiors, 5)},
        "Five examples, all of one category": lambda seed: {"examples": Random(seed).sample(of_one, 5)},
        "Five examples of exteriors, instead": lambda seed: {
            "examples": Random(seed).sample([row for row in cars if row["kind"] == "good"], 5)
        },
        '`--wanted "a {} car"`, instead': lambda _: {"wanted": "a {} car"},
    }
    for title, way in ways.items():
        runs = [clean(cars, seed=seed, **way(seed))[0] for seed in seeds]
        print_row(title, *(", ".join(kept(rows, kind) for rows in runs) for kind in ("interior", "good")))


def unwanted(data):
    print_header("List", "`--unwanted`", "Of its kind, dropped by it", "Good pictures lost to it, %")
    for name, phrases in DESCRIBING.items():
        listed = read_list(data, name)
        before = clean(listed)[0]
        for phrase, kind in {**phrases, **dict.fromkeys(DESCRIBING_NOTHING)}.items():
            rows = clean(listed, unwanted=phrase)[0]
            good = [
                was["belongs"] - row["belongs"] for was, row in zip(before, rows, strict=True) if row["kind"] == "good"
            ]
            of_kind = Counter(row["reason"] == "unwanted" for row in rows if row["kind"] == kind)
            found = f"{of_kind[True]} of {of_kind.total()}" if kind else "-"
            print_row(f"`{name}`", phrase, found, f"{100 * sum(good) / len(good):.1f}")


def wrong_categories(cars, seeds):
    def misfiled(rng):
        others = [row for row in cars if row["category"] != "Renault 4 GTL"]
        moved = rng.sample([row for row in others if row["kind"] == "good"], 60)
        filed = [{**row, "category": "Renault 4 GTL", "verdict": "bad"} for row in moved]
        return "Renault 4 GTL", filed + [row for row in others if row not in moved]

    def mostly_junk(rng):
        own = [row for row in cars if row["category"] == "Citroën 2CV"]
        bad, good = ([row for row in own if row["verdict"] == verdict] for verdict in ("bad", "good"))
        return "Citroën 2CV", rng.sample(bad, 81) + rng.sample(good, 9) + [row for row in cars if row not in own]

    print_header("Category", "Its junk, kept", "Its flags")
    for title, build in (("60 Beetles and 2CVs, filed as Renault", misfiled), ("81 bad and 9 good", mostly_junk)):
        counts, flags = [], set()
        for seed in seeds:
            name, listed = build(Random(seed))
            rows, result = clean(listed, seed=seed)
            counts.append(
                str(sum(row["belongs"] for row in rows if (row["category"], row["verdict"]) == (name, "bad")))
            )
            flags.add("; ".join(next(row.flags for row in result.categories if row.category == name)) or "none")
        print_row(title, ", ".join(counts), " / ".join(sorted(flags)))


def main():
    options = parser(__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("--seeds", type=int, default=3)
    given = options.parse_args()
    cars = read_list(given.data, "web-classic-cars")
    wanted(cars, range(given.seeds))
    wrong_categories(cars, range(given.seeds))
    unwanted(given.data)


if __name__ == "__main__":
    main()
