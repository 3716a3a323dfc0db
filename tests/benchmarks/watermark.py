"""Fit the watermark probe, and measure it on each data set left out. A probe for sideways photos is measured too.

python tests/benchmarks/watermark.py DATA [--write]
"""

import hashlib
import json
import tempfile
from pathlib import Path
from random import Random

import numpy as np
from lists import LIMITS, SUBJECTS, read_truth
from sklearn.linear_model import LogisticRegression
from tools import parser, print_header, print_row

# isort: split
from flawed import PIXEL_FLAWS, PLANTERS
from helpers import encode

import webcars_cli as api
from webcars_cli.embedding.embed import Embedder
from webcars_cli.imaging.decode import open_image
from webcars_cli.imaging.watermark import PROBE
from webcars_cli.progress import SILENT

LISTS = (*SUBJECTS, *(name for name in LIMITS if name.startswith("web-")), "cars/clean")
PLANTED = {"watermark": 120, "sideways": 100, **dict.fromkeys(PIXEL_FLAWS, 8)}  # in each list
UNTOUCHED = 900
LENIENCE = 0.7  # logits: the untouched photos hold real watermarks, which pull the boundary up


def embedded(listing, name, folder, embedder):
    """Embeddings of the list's photos, by the flaw planted in them."""

    def embed(files):
        named = {hashlib.sha256(data).hexdigest(): data for data in files}
        for sha256, data in named.items():
            (folder / sha256).write_bytes(data)
        return np.float32(embedder.embed_images(folder, list(zip(named, named, strict=True))).pooled)

    paths = sorted({Path(origin) for _, origin in read_truth(listing)})
    Random(name).shuffle(paths)
    found = {"untouched": embed(path.read_bytes() for path in paths[:UNTOUCHED])}
    for flaw, count in PLANTED.items():
        planted = (PLANTERS[flaw](open_image(path), Random(f"{flaw} {path.name}")) for path in paths[:count])
        found[flaw] = embed(encode(image, quality=90) for image in planted)
    return found


def fit(flaw, lists):
    rows, labels = zip(
        *((rows, [kind == flaw] * len(rows)) for one in lists for kind, rows in one.items()), strict=True
    )
    probe = LogisticRegression(C=30, max_iter=500).fit(np.vstack(rows), np.concatenate(labels))
    probe.intercept_ += LENIENCE
    return probe


def main():
    options = parser(__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("--write", action="store_true", help="replace the shipped probe")
    given, embedder = options.parse_args(), Embedder(api.TrainSettings(), SILENT)
    with tempfile.TemporaryDirectory() as folder:
        lists = {name: embedded(given.data / f"{name}.csv", name, Path(folder), embedder) for name in LISTS}
    print_header("Left out, % flagged", "Watermarked", "Untouched", "Sideways", "Untouched")
    for name, held in lists.items():
        rest = [one for other, one in lists.items() if other != name and not ("cars" in name and "cars" in other)]
        probes = {flaw: fit(flaw, rest) for flaw in ("watermark", "sideways")}
        shares = (probe.predict(held[kind]).mean() for flaw, probe in probes.items() for kind in (flaw, "untouched"))
        print_row(name, *(f"{100 * share:.1f}" for share in shares))
    if given.write:
        probe = fit("watermark", lists.values())
        numbers = {
            "bias": round(float(probe.intercept_[0]), 3),
            "weights": [round(float(w), 3) for w in probe.coef_[0]],
        }
        PROBE.write_text(json.dumps(numbers) + "\n")


if __name__ == "__main__":
    main()
