"""Ranking cards by words, or by likeness to one of them."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Lock

import numpy as np

from ...choices import Precision
from ...errors import InputError
from ...progress import SILENT
from ...store.runs import Run

MOST_FOUND = 1000

Encoder = Callable[[list[str]], np.ndarray]


class TextModel:
    """The backbone's text side, which takes seconds to load, and so loads in the background when first wanted."""

    def __init__(self) -> None:
        self._thread, self._lock = ThreadPoolExecutor(1), Lock()
        self._loads: dict[tuple[str, str], Future[Encoder]] = {}

    def prepare(self, trained: Run) -> Future[Encoder]:
        key = trained.result["backbone"], trained.result["revision"]
        with self._lock:
            if key not in self._loads:
                self._loads = {key: self._thread.submit(_load, *key)}
            return self._loads[key]

    def encode(self, trained: Run, words: str) -> np.ndarray:
        """Return a matrix with one row."""
        encoder = self.prepare(trained).result()
        words = words.replace("{}", "thing")
        # Asked in two ways, each less a phrase that says nothing, so that only the words count.
        phrases = [words, "a photo", f"a picture of something, {words}", "a picture of something"]
        return np.array([[1, -0.5, 1, -1]], np.float32) @ self._thread.submit(encoder, phrases).result()


def best_first(ids_and_rows: list[tuple[int, int]], scores: np.ndarray) -> list[int]:
    ids, rows = np.array(ids_and_rows, int).reshape(-1, 2).T
    return ids[np.argsort(-scores[rows], kind="stable")[:MOST_FOUND]].tolist()


def _load(backbone: str, revision: str) -> Encoder:
    import torch

    from ...model.backbone import Backbone
    from ...model.weights import find_weights

    weights = find_weights(backbone, SILENT, revision)
    if not weights.reads_text:
        raise InputError(f"Searching by words needs a backbone that reads text, and {weights.public_name()} does not.")
    encode = Backbone(weights, torch.device("cpu"), Precision.FULL, SILENT).encode_text
    encode(["a photo"])
    return encode
