"""The fast path on a CPU: SigLIP in 8-bit integers under ONNX Runtime, one picture on each core."""

import hashlib
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..atomic import atomic_path
from ..cache import cache_folder
from ..parallel import map_ahead
from ..progress import Progress
from .networks import Network, as_map, preprocessing
from .weights import Weights

_CONVERSION = 1  # raise it whenever the graph changes


def integer_precision(weights: Weights) -> str | None:
    """Its name in a recipe, or None if this model or this machine has to use PyTorch."""
    vision = weights.config.get("vision_config", {})
    if not weights.reads_text or vision.get("hidden_act", "gelu_pytorch_tanh") != "gelu_pytorch_tanh":
        return None
    try:
        return f"int8, weights to {_largest_weight()}, conversion {_CONVERSION}"
    except ImportError:
        return None


class IntegerNetwork(Network):
    def __init__(self, weights: Weights, load_original: Callable[[], Network], progress: Progress) -> None:
        self.size, self.mean, self.std = preprocessing(weights.folder)
        recipe = f"{weights.name} {weights.revision} {integer_precision(weights)}"
        file = cache_folder() / "converted" / f"{hashlib.sha256(recipe.encode()).hexdigest()[:16]}.onnx"
        try:
            self._session = _session(str(file))
        except Exception:  # it is not there yet, or is damaged; ONNX Runtime's errors share no base class
            from .quantise import quantised_siglip

            with progress.task("Converting the model, once", 1, "models") as advance, atomic_path(file) as partial:
                partial.write_bytes(quantised_siglip(load_original(), _largest_weight()))
                advance(1)
            self._session = _session(str(file))

    def see(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        # One at a time, so that a picture's features never depend on what shares its batch.
        seen = map_ahead(
            lambda picture: self._session.run(None, {"picture": picture}), pictures.contiguous().numpy()[:, None]
        )
        pooled, tokens = (torch.from_numpy(np.concatenate(part)) for part in zip(*seen, strict=True))
        return pooled, as_map(tokens)


def _session(model: str | bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


@cache
def _largest_weight() -> int:
    """Processors without VNNI add pairs of products in 16 bits, which full-range weights overflow. Try one."""
    from .graph import Graph

    add = Graph()
    product = add("DynamicQuantizeMatMul", "x", np.full((64, 64), 127, np.int8), np.ones(64, np.float32))
    (result,) = _session(add.serialised("x", product)).run(None, {"x": np.ones((8, 64), np.float32)})
    return 127 if np.allclose(result, 64 * 127, rtol=0.01) else 63
