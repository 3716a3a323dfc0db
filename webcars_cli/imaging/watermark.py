"""Watermarks, by a linear probe on the default backbone's embeddings. `tests/benchmarks/watermark.py` fits it."""

import json
from pathlib import Path

import numpy as np

PROBE = Path(__file__).with_suffix(".json")


def has_watermark(pooled: np.ndarray) -> np.ndarray:
    probe = json.loads(PROBE.read_bytes())
    return np.einsum("nd,d->n", pooled, np.float32(probe["weights"]), dtype=np.float32) + probe["bias"] > 0
