"""The fast path on a CPU: SigLIP in 8-bit integers under ONNX Runtime, one image on each core.

Only converting the model needs torch.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...disk import atomic_path, cache_folder
from ...errors import ModelError
from ...parallel import THREADS, map_ahead
from ...progress import Progress
from ..grid import pack, projection
from ..weights import Weights, preprocessing

if TYPE_CHECKING:
    from ..networks import Network

_CONVERSION = 1  # raise it whenever the graph changes
_LEAST_COSINE = 0.95  # to the original's embeddings; a sound conversion gives 0.98 or more


def int8_recipe(weights: Weights, load_original: Callable[[], Network], progress: Progress) -> str | None:
    """Return this precision's name for the feature cache, or None if PyTorch must serve. The first call converts."""
    from importlib.metadata import version

    if (file := converted_file(weights)) is None:
        return None
    # Kept by the libraries' versions, so that an upgrade tries again.
    refused = file.with_suffix(f".refused-{version('transformers')}-{version('onnx')}")
    if not (file.exists() or refused.exists() or _convert(load_original(), file, progress)):
        progress.warn("This model's 8-bit form does not agree with the original, so PyTorch embeds, more slowly.")
        with atomic_path(refused) as partial:
            partial.touch()
    return _recipe() if file.exists() else None


class Int8Network:
    batch_size = 8 * THREADS

    def __init__(self, weights: Weights, load_original: Callable[[], Network], progress: Progress) -> None:
        self.size, *usual = preprocessing(weights.folder)
        self._mean, self._std = np.array(usual, np.float32)
        file = converted_file(weights)
        assert file is not None
        try:
            self._session = open_session(str(file))
        except Exception as error:  # it is damaged; ONNX Runtime's errors share no base class
            file.unlink(missing_ok=True)
            if not int8_recipe(weights, load_original, progress):
                raise ModelError("The 8-bit model was damaged, and cannot be made again. Run this again.") from error
            self._session = open_session(str(file))

    def encode_image(self, prepared: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """As `Backbone.encode_image`. One at a time, so that an image's features never depend on its batch."""
        pooled, projected = zip(*map_ahead(self._encode_one, prepared), strict=True)
        return np.concatenate(pooled), np.stack(projected)

    def embed(self, prepared: Sequence[np.ndarray]) -> np.ndarray:
        return pack(*self.encode_image(prepared))

    def _encode_one(self, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        normalised = (image / np.float32(255) - self._mean) / self._std
        pooled, (tokens,) = self._session.run(None, {"picture": normalised.transpose(2, 0, 1)[None].copy()})
        side = math.isqrt(len(tokens))
        return pooled, (tokens @ projection(tokens.shape[1])).reshape(side, side, -1)


def _recipe() -> str:
    return f"int8, weights to {_largest_weight()}, conversion {_CONVERSION}"


def can_quantise(weights: Weights) -> bool:
    activation = weights.config.get("vision_config", {}).get("hidden_act", "gelu_pytorch_tanh")
    return weights.reads_text and activation == "gelu_pytorch_tanh"


def converted_file(weights: Weights) -> Path | None:
    """Return where the 8-bit model is cached, or would be. None if it cannot be made, or cannot run here."""
    try:
        recipe = _recipe() if can_quantise(weights) else None
    except ImportError:
        return None
    name = hashlib.sha256(f"{weights.name} {weights.revision} {recipe}".encode()).hexdigest()[:16]
    return cache_folder() / "converted" / f"{name}.onnx" if recipe else None


def _convert(original: Network, file: Path, progress: Progress) -> bool:
    """Save the 8-bit model if it agrees with the original, and return whether it does."""
    with progress.task("Converting the model, once", 1, "models") as advance:
        if graph := checked_conversion(original):
            with atomic_path(file) as partial:
                partial.write_bytes(graph)
        advance(1)
    return bool(graph)


def checked_conversion(original: Network) -> bytes | None:
    """Return the 8-bit model, or None if it disagrees with the original on made-up images."""
    import torch

    from .quantise import made_up_images, quantised_siglip

    images = made_up_images(original.size, seed=1)[::3]  # not those that it is calibrated on
    try:
        session = open_session(graph := quantised_siglip(original, _largest_weight()))
        found = np.concatenate([session.run(None, {"picture": image})[0] for image in images.numpy()[:, None]])
        with torch.no_grad():
            cosines = torch.cosine_similarity(torch.from_numpy(found), original.encode_image(images)[0])
    except MemoryError:
        raise
    except Exception:  # the graph is built from transformers' internals, which any release may change
        return None
    return graph if cosines.min() >= _LEAST_COSINE else None


def open_session(model: str | bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


@cache
def _largest_weight() -> int:
    """Return 127, or 63 on a processor without VNNI, whose 16-bit sums of products would overflow."""
    probe = cache_folder() / "overflow-probe.onnx"
    try:
        session = open_session(str(probe))
    except ImportError:
        raise
    except Exception:  # it is not there, or is damaged
        session = open_session(graph := _overflow_probe())
        with suppress(OSError), atomic_path(probe) as partial:  # kept, since onnx takes half a second to load
            partial.write_bytes(graph)
    (result,) = session.run(None, {"x": np.ones((8, 64), np.float32)})
    return 127 if np.allclose(result, 64 * 127, rtol=0.01) else 63


def _overflow_probe() -> bytes:
    from ..graph import Graph

    add = Graph()
    return add.serialised(
        "x", add("DynamicQuantizeMatMul", "x", np.full((64, 64), 127, np.int8), np.ones(64, np.float32))
    )
