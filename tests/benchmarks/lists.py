"""The lists with verdicts, and the limits that the default has to keep on them."""

import json
from pathlib import Path
from unittest.mock import patch

import numpy as np

from webcars_cli.embedding.embed import Embedder
from webcars_cli.progress import SILENT
from webcars_cli.ranking import fitted
from webcars_cli.readers.judgements import read_judgements
from webcars_cli.store.workspace import open_workspace

HELD_OUT = Path(__file__).with_name("held_out.json")
SUBJECTS = tuple(
    f"{name}/list" for name in ("web-sports", "web-pokemon", "web-mushrooms", "web-oak-leaves", "flickr-dishes")
)
LIMITS = {  # per cent: the least MAP, and the most wrong verdicts
    "web-classic-cars/list": (99.0, 4.0),
    "web-modern-cars/list": (99.3, 2.5),
    "web-vegetables/list": (96.3, 9.5),
    "cifar10n/worst": (96.3, 12.5),
    "cars/clean": (0, 0.7),
    **{f"cars/paper-{noise}": (99.9, 1.0) for noise in (20, 40, 60)},
    "cars/lookalike-40": (99.1, 4.0),
    "cars/unnamed-40": (98.6, 5.0),
}
LISTS = (*SUBJECTS, *LIMITS)


def data_set(name):
    """Lists in one folder share their photos, so they are left out together."""
    return name.partition("/")[0]


def read_truth(listing):
    """True for good, False for bad and None for unsure, by (category, origin)."""
    return {(judgement.category, judgement.origin): judgement.good for judgement in read_judgements(listing)}


def left_out(name):
    """Within this, the product uses the numbers that were fitted without the list's data set."""
    numbers = fitted.Fitted.from_json(json.loads(HELD_OUT.read_text())[data_set(name)])
    return patch.object(fitted, "load", lambda: numbers)


def embeddings(workspace, truth, settings):
    """For the peers: the product's own embedding of each picture, its label, and its verdict or NaN."""
    with open_workspace(workspace) as opened:
        rows = list(opened.db.query("select * from manifest where role = 'train' order by category, origin"))
        features = Embedder(settings, SILENT).embed_images(opened.root, [(row["sha256"], row["path"]) for row in rows])
    labels = np.unique([row["category"] for row in rows], return_inverse=True)[1]
    return np.float32(features.pooled), labels, np.array([truth[row["category"], row["origin"]] for row in rows], float)
