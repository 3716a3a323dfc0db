"""Download the weights that the tests use. The tests themselves never leave loopback."""

import os

from webcars_cli.cli.bars import terminal_progress
from webcars_cli.model.weights import find_weights
from webcars_cli.settings import DEFAULT_BACKBONE

SMALL_BACKBONE = "timm/resnet18.a1_in1k"

if __name__ == "__main__":
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "300"  # the hub's client overflows if it inherits one of several weeks
    for name in (DEFAULT_BACKBONE, SMALL_BACKBONE):
        find_weights(name, terminal_progress())
