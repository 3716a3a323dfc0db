"""Named sets of tensors in one safetensors file."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save

from ..disk import atomic_path


def write_tensors(path: Path, parts: Mapping[str, Mapping[str, torch.Tensor | np.ndarray]], **notes: str) -> None:
    flat = {
        f"{part}.{name}": torch.as_tensor(value).cpu().contiguous()
        for part, tensors in parts.items()
        for name, value in tensors.items()
    }
    with atomic_path(path) as partial:
        partial.write_bytes(save(flat, notes))


def read_tensors(path: Path) -> tuple[dict[str, dict[str, torch.Tensor]], dict[str, str]]:
    parts: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
    with safe_open(path, "pt") as file:
        keys: list[str] = file.keys()
        for key in keys:
            part, _, name = key.partition(".")
            parts[part][name] = file.get_tensor(key).clone()  # Windows cannot replace a file that is still mapped
        return parts, file.metadata()
