"""The user's cache of embeddings, shared by all workspaces and kept apart by recipe."""

import hashlib
import io
import math
import os
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..disk import atomic_path, cache_folder, writing_in
from ..records import as_json

_KEY = "S64"
_MAPPED_FROM = 2**30  # bytes


class FeatureCache:
    """Rows of one shape, keyed by SHA-256. Shards never change, so writers need no lock."""

    def __init__(self, recipe: Mapping[str, object]) -> None:
        self._recipe = as_json(recipe)
        self._folder = cache_folder() / "features" / hashlib.sha256(self._recipe.encode()).hexdigest()[:16]
        self._places: dict[bytes, tuple[str, int]] = {}
        for keys_file in sorted(self._folder.glob("*.keys")):
            self._load(keys_file.stem)

    def missing(self, keys: Sequence[str]) -> list[str]:
        return [key for key in dict.fromkeys(keys) if key.encode() not in self._places]

    def add(self, keys: Sequence[str], rows: np.ndarray) -> None:
        shard, packed_keys = uuid.uuid4().hex, np.array(keys, dtype=_KEY)
        with atomic_path(self._folder / "recipe.json") as partial:
            partial.write_text(self._recipe)
        # Keys go last: a shard without them does not exist.
        for suffix, array in (("rows", rows), ("keys", packed_keys)):
            np.save(data := io.BytesIO(), array)  # given a file, numpy would not say why a write failed
            with atomic_path(self._folder / f"{shard}.{suffix}") as partial:
                partial.write_bytes(data.getbuffer())
        self._index(shard, packed_keys)

    def get(self, keys: Sequence[str]) -> np.ndarray:
        """Return the rows of one or more keys, in their order."""
        by_shard: dict[str, list[tuple[int, int]]] = {}
        for position, key in enumerate(keys):
            shard, row = self._places[key.encode()]
            by_shard.setdefault(shard, []).append((position, row))
        sample = self._rows(next(iter(by_shard)))
        gathered = _empty((len(keys), *sample.shape[1:]), sample.dtype, self._folder)
        for shard, pairs in by_shard.items():
            positions, rows = np.array(pairs).T
            gathered[positions] = self._rows(shard)[rows]
        return gathered

    def _load(self, shard: str) -> None:
        """Index a shard, or delete it if it is cut short, so that its rows are computed again."""
        try:
            keys = np.load(self._folder / f"{shard}.keys")
            self._rows(shard)
        except (FileNotFoundError, EOFError, ValueError):
            for suffix in ("keys", "rows"):
                with suppress(OSError):
                    (self._folder / f"{shard}.{suffix}").unlink()
        else:
            self._index(shard, keys)

    def _rows(self, shard: str) -> np.ndarray:
        return np.load(self._folder / f"{shard}.rows", mmap_mode="r")

    def _index(self, shard: str, keys: np.ndarray) -> None:
        for row, key in enumerate(keys.tolist()):
            self._places.setdefault(key, (shard, row))


def _empty(shape: tuple[int, ...], dtype: np.dtype, folder: Path) -> np.ndarray:
    """Return an array in memory, or if it is large in a mapped file that goes when the array does."""
    size = math.prod(shape) * dtype.itemsize
    if size < _MAPPED_FROM or not hasattr(os, "posix_fallocate"):
        return np.empty(shape, dtype)
    with writing_in(folder), tempfile.TemporaryFile(dir=folder) as file:
        os.posix_fallocate(file.fileno(), 0, size)  # so that a full disk is an error now, not a crash later
        return np.asarray(np.memmap(file, dtype, "r+", shape=shape))
