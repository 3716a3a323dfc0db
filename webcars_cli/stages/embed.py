"""Features of pictures and phrases, computed once and then read from the cache."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

import numpy as np

from ..model.backbone import Backbone, unpack
from ..model.device import choose_device
from ..model.weights import find_weights
from ..parallel import map_ahead
from ..progress import Progress
from ..records import Features
from ..store.features import FeatureCache
from ..store.workspace import Workspace

Input = TypeVar("Input")

_SAVE_EVERY = 30.0  # seconds: the most work that a kill can lose


class Embedder:
    def __init__(self, backbone: str, device: str, progress: Progress) -> None:
        chosen_device = choose_device(device)
        self.backbone = Backbone(find_weights(backbone, progress), chosen_device)
        self.pictures_embedded = 0
        self._progress = progress

    def pictures(self, workspace: Workspace, files: Sequence[tuple[str, str]]) -> Features:
        """The features of (sha256, stored path) pairs, in their order."""
        cache = FeatureCache(self.backbone.recipe)
        keys, paths = [key for key, _ in files], dict(files)
        if missing := cache.missing(keys):
            _ = self.backbone.network  # load it here, not in each decoding thread
            prepared = map_ahead(
                lambda key: workspace.read_stored(paths[key], self.backbone.prepare),
                missing,
                ahead=2 * self.backbone.batch_size,
            )
            self._fill(cache, missing, prepared, self.backbone.embed, "pictures")
            self.pictures_embedded += len(missing)
        return unpack(cache.get(keys))

    def phrases(self, phrases: Sequence[str]) -> np.ndarray:
        cache = FeatureCache({**self.backbone.recipe, "input": "text"})
        keys = [hashlib.sha256(phrase.encode()).hexdigest() for phrase in phrases]
        if missing := cache.missing(keys):
            texts = dict(zip(keys, phrases, strict=True))
            self._fill(cache, missing, (texts[key] for key in missing), self.backbone.read, "phrases")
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
