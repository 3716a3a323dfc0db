"""A frozen backbone: images and phrases in, small cacheable rows out."""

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
from .int8.runtime import Int8Network, int8_recipe
from .networks import Network, TransformersNetwork, load_network
from .weights import Weights

GRID_SIDE = 4
GRID_CHANNELS = 64
_GRID_VALUES = GRID_SIDE**2 * GRID_CHANNELS


class Backbone:
    """The weights load only when something has to be embedded, or converted to 8 bits."""

    def __init__(self, weights: Weights, device: torch.device, precision: Precision, progress: Progress) -> None:
        self.weights, self.device, self._progress = weights, device, progress
        is_fast = precision is Precision.FAST
        self.dtype = fastest_precision(device) if is_fast else torch.float32
        may_quantise = is_fast and device.type == "cpu"
        self._int8 = int8_recipe(weights, lambda: self._original, progress) if may_quantise else None
        self.batch_size = 128 if device.type != "cpu" else 8 * THREADS if self._int8 else 8

    @property
    def cache_key(self) -> dict[str, object]:
        """Return everything that an image's cached row depends on."""
        return {
            "weights": self.weights.name,
            "revision": self.weights.revision,
            "preprocessing": "reduced decode, bilinear squash",
            "precision": self._int8 or str(self.dtype),
            "grid": [GRID_SIDE, GRID_CHANNELS],
        }

    @property
    def text_cache_key(self) -> dict[str, object]:
        return {**self.cache_key, "precision": str(self.dtype), "input": "text"}

    @cached_property
    def network(self) -> Network:
        if self._int8:
            return Int8Network(self.weights, lambda: self._original, self._progress)
        self._original.vision.to(self.device, self.dtype, memory_format=memory_format(self.device))
        return self._original

    @cached_property
    def _original(self) -> Network:
        with torch.inference_mode(False):
            return load_network(self.weights)

    @torch.inference_mode()
    def encode_image(self, prepared: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
        """Return pooled embeddings and full feature maps, for images `squashed` to the network's size."""
        pixels = self.network.normalise(torch.from_numpy(np.stack(prepared)).to(self.device))
        pooled, feature_map = self.network.encode_image(pixels if self._int8 else pixels.to(self.dtype))
        return pooled.float(), feature_map.float()

    def embed(self, prepared: Sequence[np.ndarray]) -> np.ndarray:
        """Return a cacheable row for each image, which `unpack` reads. A batch that does not fit is halved."""
        try:
            seen = self.encode_image(prepared)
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
    def encode_text(self, texts: Sequence[str]) -> np.ndarray:
        assert isinstance(self._original, TransformersNetwork)
        return self._original.encode_text(texts, self.device, self.dtype).numpy()


def pack(pooled: Tensor, feature_map: Tensor) -> np.ndarray:
    """Join the unit-length embedding to a small grid whose positions have unit length on average."""
    if feature_map.device.type == "mps":
        feature_map = feature_map.cpu()  # MPS pools only to sizes that divide the input's
    grid = _projected(functional.adaptive_avg_pool2d(feature_map, GRID_SIDE)).flatten(1)
    parts = functional.normalize(pooled, dim=1).cpu(), GRID_SIDE * functional.normalize(grid, dim=1).cpu()
    return torch.cat(parts, dim=1).half().numpy()


def full_grid(feature_map: Tensor) -> np.ndarray:
    """Return every position of each map (images, positions, channels), on the scale of `pack`'s grid."""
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
