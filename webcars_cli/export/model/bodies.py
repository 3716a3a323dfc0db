"""A backbone as an ONNX model, from one normalised picture to its features."""

import logging
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ...errors import ModelError
from ...model.graph import OPSET
from ...model.networks import Network


class _Forward(nn.Module):
    def __init__(self, vision: nn.Module, forward: Callable[[Tensor], tuple[Tensor, ...]]) -> None:
        super().__init__()
        self.vision, self.forward = vision, forward


def traced(vision: nn.Module, forward: Callable[[Tensor], tuple[Tensor, ...]], size: tuple[int, int], name: str) -> Any:
    """Return `forward`, which runs `vision`, as PyTorch's exporter writes it in float32."""
    module = _Forward(vision.to("cpu", torch.float32, memory_format=torch.contiguous_format), forward).eval()  # type: ignore[call-overload]
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                module, (torch.zeros(1, 3, *size),), dynamo=True, opset_version=OPSET, verbose=False
            )
    except RuntimeError as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise ModelError(f"PyTorch cannot write '{name}' as ONNX ({cause}). Try --student resnet18.") from error
    finally:
        logger.setLevel(level)
    assert program is not None
    return program.model_proto


def pooled_and_positions(network: Network, name: str) -> Any:
    """Return a model whose outputs are those of the 8-bit one: the embedding, and the features at each position."""

    def forward(picture: Tensor) -> tuple[Tensor, Tensor]:
        pooled, feature_map = network.encode_image(picture)
        return pooled, feature_map.flatten(2).transpose(1, 2)

    return traced(network.vision, forward, network.size, name)


def positions_alone(network: Network, side: int, name: str) -> Any:
    return traced(
        network.vision, lambda picture: (network.feature_map(picture).flatten(2).transpose(1, 2),), (side, side), name
    )
