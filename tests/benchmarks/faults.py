"""Faults planted in split copies of the lists' good photos: `run` beside cleanlab, CleanVision and imagededup.

python tests/benchmarks/faults.py DATA SCRATCH [--lists NAME...]
"""

import contextlib
import csv
import io
import time
from collections import defaultdict
from pathlib import Path
from random import Random

import numpy as np
from lists import left_out, read_truth
from peers import cleanlab_issues
from tools import parser, print_header, print_row

# isort: split
from edits import EDITS
from flawed import PIXEL_FLAWS, PLANTERS
from helpers import encode, query, write, write_table

import webcars_cli as api
from webcars_cli.imaging.decode import open_image
from webcars_cli.imaging.fingerprint import fingerprint, fingerprint_and_flaws
from webcars_cli.reasons import FLAWS

LISTS = ("cars/clean", "web-sports/list", "web-mushrooms/list")
SPLITS = {"train": 0.6, "val": 0.2, "test": 0.2}
WRONG_SHARE, LEAKS, EACH_FLAW = 0.1, 60, 15
THEIR_FLAWS = {"odd_size": "tiny", "odd_aspect_ratio": "odd-shape", "low_information": "low-information"}


def distinct_good_photos(listing, workspace):
    """Paths by category. Copies that the list had of its own are taken out, so that every leak is a planted one."""
    good = [key for key, verdict in read_truth(listing).items() if verdict]
    api.import_pictures(workspace, write_table(workspace.with_suffix(".csv"), "category,path", good))
    api.dedupe(workspace)
    photos = defaultdict(list)
    for row in query(workspace, "select * from manifest where reason = 'unscored' order by origin"):
        photos[row["category"].replace("/", " ")].append(Path(row["origin"]))
    return photos


def plant(photos, folder, rng):
    """Write the data set, and return what was done to each file."""
    dealt, done = defaultdict(list), {}
    for name, paths in photos.items():
        rng.shuffle(paths)
        ends = np.round(np.cumsum(list(SPLITS.values())) * len(paths)).astype(int)
        for split, part in zip(SPLITS, np.split(np.array(paths), ends[:-1]), strict=True):
            dealt[split] += [(split, name, path) for path in part]

    def put(split, name, data, fault):
        done[str(write(folder / split / name / f"{len(done)}.jpg", data))] = fault

    rest = []
    for split, rows in dealt.items():
        rng.shuffle(rows)
        count = round(WRONG_SHARE * len(rows))
        for _, name, path in rows[:count]:
            put(split, rng.choice(sorted(photos.keys() - {name})), path.read_bytes(), f"wrong label, {split}")
        rest += rows[count:]
    rng.shuffle(rest)
    for split, name, path in (leaked := [row for row in rest if row[0] != "train"][:LEAKS]):
        edit = rng.choice((None, *EDITS))
        put(split, name, path.read_bytes(), "leaked")
        copy = encode(edit(open_image(path), rng), quality=90) if edit else path.read_bytes()
        put(rng.choice(["train", "train", "train" if split == "val" else "val"]), name, copy, "leak")
    flaws = [flaw for flaw in (*PIXEL_FLAWS, "watermark") for _ in range(EACH_FLAW)]
    for split, name, path in (row for row in rest if row not in leaked):
        flaw = flaws.pop() if flaws else None
        put(split, name, encode(PLANTERS[flaw](open_image(path), rng), quality=90) if flaw else path.read_bytes(), flaw)
    return done


def ours(workspace, folder, name):
    """The issues of each file. Any verdict that it does not belong counts as finding a wrong label."""
    with left_out(name):
        report = api.run(workspace, folder).issues
    found = defaultdict(set)
    with report.file.open(newline="") as file:
        for row in csv.DictReader(file):
            found[row["origin"]].add(row["issue"] if row["issue"] in (*FLAWS, "leak", "copy") else "wrong label")
    return found


def by_cleanlab(workspace):
    manifest, found = api.load_manifest(workspace).to_pydict(), defaultdict(set)
    labels = np.unique(manifest["category"], return_inverse=True)[1]
    issues = cleanlab_issues(api.load_embeddings(workspace), labels, ("label", "outlier", "near_duplicate"))
    for origin, row in zip(manifest["origin"], issues.itertuples(), strict=True):
        found[origin] |= {"wrong label"} if row.is_label_issue or row.is_outlier_issue else set()
        found[origin] |= {"leak"} if row.is_near_duplicate_issue else set()
    return found


def by_cleanvision(folder, kinds=None):
    from cleanvision import Imagelab

    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        (lab := Imagelab(str(folder), verbose=False)).find_issues(kinds, n_jobs=1, verbose=False)
    flagged = {column[3:-6]: lab.issues.index[lab.issues[column]] for column in lab.issues if column.startswith("is_")}
    found = defaultdict(set)
    for kind, paths in flagged.items():
        for path in paths if kind != "grayscale" else ():  # which is no fault
            found[path].add("leak" if "duplicates" in kind else THEIR_FLAWS.get(kind, kind))
    return found


def by_imagededup(folder):
    from imagededup.methods import PHash

    matches = PHash(verbose=False).find_duplicates(folder, recursive=True)
    return defaultdict(set, {str(folder / name): {"leak"} for name, others in matches.items() if others})


def cpu_seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def time_flaws(folder):
    paths = [path for path in folder.rglob("*") if path.is_file()]
    alone, both = (cpu_seconds(lambda: list(map(read, paths))) for read in (fingerprint, fingerprint_and_flaws))  # noqa: B023
    kinds = {kind: {} for kind in ("blurry", "dark", "light", *THEIR_FLAWS)}
    theirs = cpu_seconds(lambda: by_cleanvision(folder, kinds))
    rates = (1000 * seconds / len(paths) for seconds in (both - alone, both, theirs))
    print("CPU ms a picture: flaws {:.2f}; with decoding and hashing {:.2f}; CleanVision {:.2f}".format(*rates))


def compare(name, listing, work):
    done = plant(distinct_good_photos(listing, work / "list"), folder := work / "data", Random(name))
    tools = {"webcars": ours(work / "workspace", folder, name), "cleanlab": by_cleanlab(work / "workspace")}
    tools |= {"CleanVision": by_cleanvision(folder), "imagededup": by_imagededup(folder)}
    tools["The three"] = {path: set().union(*(found[path] for found in list(tools.values())[1:])) for path in done}
    print_header(f"{name}: found", "Planted", *tools)
    for fault in sorted(set(done.values()) - {None, "leaked"}):
        paths = [path for path, planted in done.items() if planted == fault]
        print_row(
            fault, len(paths), *(sum(fault.split(",")[0] in found[path] for path in paths) for found in tools.values())
        )
    sound = [path for path, planted in done.items() if planted is None]
    alarms = {"any": None, "labels": {"wrong label"}, "copies": {"leak", "copy"}, "pixel flaws": set(PIXEL_FLAWS)}
    for title, kinds in alarms.items():
        counts = (sum(bool(found[path] & (kinds or found[path])) for path in sound) for found in tools.values())
        print_row(f"False alarms: {title}", len(sound), *counts)
    time_flaws(folder)


def main():
    options = parser(__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("scratch", type=Path)
    options.add_argument("--lists", nargs="+", default=LISTS)
    given = options.parse_args()
    for name in given.lists:
        (work := given.scratch.resolve() / name.replace("/", "-")).mkdir(parents=True)
        compare(name, given.data / f"{name}.csv", work)


if __name__ == "__main__":
    main()
