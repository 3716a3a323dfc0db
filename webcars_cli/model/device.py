"""Where the model runs, and at which precision."""

import os

import torch

from ..choices import Precision
from ..errors import ModelError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(name.lower())
    except RuntimeError as error:
        raise ModelError(f"'{name}' is not a device. Use auto, cpu, cuda, cuda:N or mps.") from error
    if device.type == "cuda" and device.index is None and "LOCAL_RANK" in os.environ:
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))  # under torchrun, a GPU each
    counts = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if (device.index or 0) >= counts.get(device.type, 0):
        raise ModelError(f"There is no '{name}' device here. Leave out --device to use the best there is.")
    if device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)
    return device


def fastest_precision(device: torch.device) -> torch.dtype:
    """Half precision only where the hardware has it: emulated, it is several times slower."""
    if device.type == "cpu":
        return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    return torch.float16


def mixed_precision(device: torch.device, precision: Precision) -> torch.autocast:
    """For training: bfloat16, which needs no loss scaling, where the hardware has it."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = fastest_precision(device) is torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16, enabled=native and precision is Precision.FAST)
