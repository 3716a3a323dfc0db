"""A frozen backbone: pictures and phrases in, small cacheable rows out."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..choices import Precision
from ..errors import ModelError
from ..parallel import THREADS
from ..progress import Progress
from ..records import Features
from .device import fastest_precision, is_out_of_memory, memory_format
from .networks import Network, TransformersNetwork, load_network
from .runtime import IntegerNetwork, integer_precision
from .weights import Weights

GRID_SIDE = 4
GRID_CHANNELS = 64
_GRID_VALUES = GRID_SIDE**2 * GRID_CHANNELS


class Backbone:
    """The weights load only when something has to be embedded."""

    def __init__(self, weights: Weights, device: torch.device, precision: Precision, progress: Progress) -> None:
        self.weights, self.device, self._progress = weights, device, progress
        is_fast = precision is Precision.FAST
        self.dtype = fastest_precision(device) if is_fast else torch.float32
        self._integers = integer_precision(weights) if is_fast and device.type == "cpu" else None
        self.batch_size = 128 if device.type != "cpu" else 8 * THREADS if self._integers else 8

    @property
    def recipe(self) -> dict[str, object]:
        """Everything that a picture's cached row depends on."""
        return {
            "weights": self.weights.name,
            "revision": self.weights.revision,
            "preprocessing": "reduced decode, bilinear squash",
            "precision": self._integers or str(self.dtype),
            "grid": [GRID_SIDE, GRID_CHANNELS],
        }

    @property
    def text_recipe(self) -> dict[str, object]:
        return {**self.recipe, "precision": str(self.dtype), "input": "text"}

    @cached_property
    def network(self) -> Network:
        if self._integers:
            return IntegerNetwork(self.weights, lambda: self._original, self._progress)
        self._original.vision.to(self.device, self.dtype, memory_format=memory_format(self.device))
        return self._original

    @cached_property
    def _original(self) -> Network:
        with torch.inference_mode(False):
            return load_network(self.weights)

    @torch.inference_mode()
    def see(self, prepared: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
        """Pooled embeddings and full feature maps, of pictures that are `squashed` to the network's size."""
        pixels = self.network.normalise(torch.from_numpy(np.stack(prepared)).to(self.device))
        pooled, feature_map = self.network.see(pixels if self._integers else pixels.to(self.dtype))
        return pooled.float(), feature_map.float()

    def embed(self, prepared: Sequence[np.ndarray]) -> np.ndarray:
        """One row a picture; `unpack` reads them."""
        try:
            seen = self.see(prepared)
        except RuntimeError as error:
            if len(prepared) == 1 or not is_out_of_memory(error):
                raise
        else:
            rows = pack(*seen)
            if not np.isfinite(rows).all():
                raise ModelError(f"{self.weights.name} overflows in {self.dtype}. Use --precision full.")
            return rows
        # Outside the handler, whose traceback still holds the failed batch's memory.
        self.batch_size = half = len(prepared) // 2
        return np.concatenate([self.embed(prepared[:half]), self.embed(prepared[half:])])

    @torch.inference_mode()
    def read(self, texts: Sequence[str]) -> np.ndarray:
        assert isinstance(self._original, TransformersNetwork)
        return self._original.read(texts, self.device, self.dtype).numpy()


def pack(pooled: Tensor, feature_map: Tensor) -> np.ndarray:
    """Join the unit-length embedding to a small grid whose positions have unit length on average."""
    if feature_map.device.type == "mps":
        feature_map = feature_map.cpu()  # MPS pools only to sizes that divide the input's
    grid = _projected(functional.adaptive_avg_pool2d(feature_map, GRID_SIDE)).flatten(1)
    parts = functional.normalize(pooled, dim=1).cpu(), GRID_SIDE * functional.normalize(grid, dim=1).cpu()
    return torch.cat(parts, dim=1).half().numpy()


def full_grid(feature_map: Tensor) -> np.ndarray:
    """Every position of each map (pictures, positions, channels), on the scale of `pack`'s grid."""
    feature_map = feature_map.cpu()
    small, full = _projected(functional.adaptive_avg_pool2d(feature_map, GRID_SIDE)), _projected(feature_map)
    return (GRID_SIDE * full / small.norm(dim=(1, 2), keepdim=True)).numpy()


def unpack(rows: np.ndarray) -> Features:
    grid = rows[:, -_GRID_VALUES:].reshape(len(rows), GRID_SIDE**2, GRID_CHANNELS)
    return Features(rows[:, :-_GRID_VALUES], grid)


def _projected(feature_map: Tensor) -> Tensor:
    return feature_map.flatten(2).transpose(1, 2) @ _projection(feature_map.shape[1]).to(feature_map.device)


@lru_cache
def _projection(channels: int) -> Tensor:
    # RandomState's stream is frozen across numpy versions, so cached rows stay comparable.
    return torch.from_numpy(np.random.RandomState(0).standard_normal((channels, GRID_CHANNELS))).float()
