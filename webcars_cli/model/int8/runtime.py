"""The fast path on a CPU: SigLIP in 8-bit integers under ONNX Runtime, one image on each core."""

import hashlib
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...disk import atomic_path, cache_folder
from ...errors import ModelError
from ...parallel import map_ahead
from ...progress import Progress
from ..networks import Network, as_map, preprocessing
from ..weights import Weights

_CONVERSION = 1  # raise it whenever the graph changes
_LEAST_COSINE = 0.95  # to the original's embeddings; a sound conversion gives 0.98 or more


def int8_recipe(weights: Weights, load_original: Callable[[], Network], progress: Progress) -> str | None:
    """Return this precision's name for the feature cache, or None if PyTorch must serve. The first call converts."""
    vision = weights.config.get("vision_config", {})
    if not weights.reads_text or vision.get("hidden_act", "gelu_pytorch_tanh") != "gelu_pytorch_tanh":
        return None
    try:
        file = _converted_file(weights)
    except ImportError:
        return None
    # Kept by the libraries' versions, so that an upgrade tries again.
    refused = file.with_suffix(f".refused-{version('transformers')}-{version('onnx')}")
    if not (file.exists() or refused.exists() or _convert(load_original(), file, progress)):
        progress.warn("This model's 8-bit form does not agree with the original, so PyTorch embeds, more slowly.")
        with atomic_path(refused) as partial:
            partial.touch()
    return _recipe() if file.exists() else None


class Int8Network(Network):
    def __init__(self, weights: Weights, load_original: Callable[[], Network], progress: Progress) -> None:
        self.size, self.mean, self.std = preprocessing(weights.folder)
        file = _converted_file(weights)
        try:
            self._session = _session(str(file))
        except Exception as error:  # it is damaged; ONNX Runtime's errors share no base class
            file.unlink(missing_ok=True)
            if not int8_recipe(weights, load_original, progress):
                raise ModelError("The 8-bit model was damaged, and cannot be made again. Run this again.") from error
            self._session = _session(str(file))

    def encode_image(self, images: Tensor) -> tuple[Tensor, Tensor]:
        # One at a time, so that an image's features never depend on what shares its batch.
        singly = images.contiguous().numpy()[:, None]
        seen = map_ahead(lambda image: self._session.run(None, {"picture": image}), singly)
        pooled, tokens = (torch.from_numpy(np.concatenate(part)) for part in zip(*seen, strict=True))
        return pooled, as_map(tokens)


def _recipe() -> str:
    return f"int8, weights to {_largest_weight()}, conversion {_CONVERSION}"


def _converted_file(weights: Weights) -> Path:
    name = hashlib.sha256(f"{weights.name} {weights.revision} {_recipe()}".encode()).hexdigest()[:16]
    return cache_folder() / "converted" / f"{name}.onnx"


@torch.no_grad()
def _convert(original: Network, file: Path, progress: Progress) -> bool:
    """Save the 8-bit model if it agrees with the original on made-up images, and return whether it does."""
    from .quantise import made_up_images, quantised_siglip

    with progress.task("Converting the model, once", 1, "models") as advance:
        images = made_up_images(original.size, seed=1)[::3]  # not those that it is calibrated on
        try:
            session = _session(graph := quantised_siglip(original, _largest_weight()))
            found = np.concatenate([session.run(None, {"picture": image})[0] for image in images.numpy()[:, None]])
            cosines = torch.cosine_similarity(torch.from_numpy(found), original.encode_image(images)[0])
            agrees = bool(cosines.min() >= _LEAST_COSINE)
        except MemoryError:
            raise
        except Exception:  # the graph is built from transformers' internals, which any release may change
            agrees = False
        if agrees:
            with atomic_path(file) as partial:
                partial.write_bytes(graph)
        advance(1)
    return agrees


def _session(model: str | bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


@cache
def _largest_weight() -> int:
    """Return 127, or 63 on a processor without VNNI, whose 16-bit sums of products would overflow."""
    from .graph import Graph

    add = Graph()
    product = add("DynamicQuantizeMatMul", "x", np.full((64, 64), 127, np.int8), np.ones(64, np.float32))
    (result,) = _session(add.serialised("x", product)).run(None, {"x": np.ones((8, 64), np.float32)})
    return 127 if np.allclose(result, 64 * 127, rtol=0.01) else 63
