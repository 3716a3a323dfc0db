"""Features of images and phrases, computed once and then read from the cache."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..imaging.decode import squashed
from ..model import distributed
from ..model.backbone import Backbone, unpack
from ..model.device import choose_device, explaining_memory
from ..model.weights import find_weights
from ..parallel import map_ahead, map_on_all_cores
from ..progress import SILENT, Progress
from ..records import Features
from ..settings import TrainSettings
from ..store.files import read_stored
from .feature_cache import FeatureCache

Input = TypeVar("Input")

_SAVE_EVERY = 30.0  # seconds: the most work that a kill can lose


class Embedder:
    def __init__(self, settings: TrainSettings, progress: Progress, revision: str | None = None) -> None:
        device = choose_device(settings.device, progress)
        weights = find_weights(settings.backbone, progress, revision)
        self.backbone = Backbone(weights, device, settings.precision, progress)
        self.images_embedded = 0
        self._settings, self._progress = settings, progress

    def embed_images(self, root: Path, files: Sequence[tuple[str, str]]) -> Features:
        """Return the features of (sha256, stored path) pairs, in their order."""
        cache = FeatureCache(self.backbone.cache_key)
        keys = [key for key, _ in files]
        if missing := cache.missing(keys):
            paths = dict(files)
            new = [(key, paths[key]) for key in missing]
            with distributed.workers_run(_embed_as_worker, self._settings, root, new):
                self.add_images(cache, root, new[:: distributed.size()])
            if distributed.size() > 1:
                # A worker on another machine has its own cache, so embed here whatever is still missing.
                cache = FeatureCache(self.backbone.cache_key)
                self.add_images(cache, root, [(key, paths[key]) for key in cache.missing(missing)])
            self.images_embedded += len(missing)
        return unpack(cache.get(keys))

    def add_images(self, cache: FeatureCache, root: Path, files: Sequence[tuple[str, str]]) -> None:
        if not files:
            return
        read = partial(read_stored, root, partial(squashed, size=self.backbone.network.size))
        # Threads keep ahead of a CPU's embedding; only processes keep up with a GPU's.
        decode = map_ahead if self.backbone.device.type == "cpu" else map_on_all_cores
        prepared = decode(read, [path for _, path in files])
        self._fill(cache, [key for key, _ in files], prepared, self.backbone.embed, "pictures")

    def embed_phrases(self, phrases: Sequence[str]) -> np.ndarray:
        cache = FeatureCache(self.backbone.text_cache_key)
        keys = list(map(phrase_key, phrases))
        if missing := cache.missing(keys):
            texts = dict(zip(keys, phrases, strict=True))
            self._fill(cache, missing, (texts[key] for key in missing), self.backbone.encode_text, "phrases")
        return cache.get(keys)

    def _fill(
        self,
        cache: FeatureCache,
        keys: list[str],
        inputs: Iterator[Input],
        embed: Callable[[Sequence[Input]], np.ndarray],
        unit: str,
    ) -> None:
        unsaved: list[np.ndarray] = []
        saved, saved_at = 0, time.monotonic()
        with self._progress.task("Embedding", len(keys), unit) as advance:
            while batch := list(islice(inputs, self.backbone.batch_size)):
                unsaved.extend(embed(batch))
                advance(len(batch))
                done = saved + len(unsaved)
                if done == len(keys) or time.monotonic() - saved_at > _SAVE_EVERY:
                    cache.add(keys[saved:done], np.stack(unsaved))
                    unsaved, saved, saved_at = [], done, time.monotonic()


@explaining_memory()
def embed_stored(
    root: Path, files: Sequence[tuple[str, str]], settings: TrainSettings, progress: Progress
) -> np.ndarray:
    """Return the pooled embedding of each (sha256, stored path)."""
    return Embedder(settings, progress).embed_images(root, files).pooled


def phrase_key(phrase: str) -> str:
    return hashlib.sha256(phrase.encode()).hexdigest()


def _embed_as_worker(settings: TrainSettings, root: Path, files: list[tuple[str, str]]) -> None:
    embedder = Embedder(settings, SILENT)
    own = files[distributed.rank() :: distributed.size()]
    embedder.add_images(FeatureCache(embedder.backbone.cache_key), root, own)
