"""Named sets of arrays in one safetensors file."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from ..disk import atomic_path

Parts = dict[str, dict[str, np.ndarray]]


def as_arrays(tensors: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Return arrays, or torch's tensors on any device, as arrays in plain order."""
    return {
        name: np.asarray(value.cpu() if hasattr(value, "cpu") else value, order="C") for name, value in tensors.items()
    }


def write_tensors(path: Path, parts: Mapping[str, Mapping[str, Any]], **notes: str) -> None:
    flat = {f"{part}.{name}": value for part, tensors in parts.items() for name, value in as_arrays(tensors).items()}
    with atomic_path(path) as partial:
        partial.write_bytes(save(flat, notes))


def read_tensors(path: Path) -> tuple[Parts, dict[str, str]]:
    parts: Parts = defaultdict(dict)
    with safe_open(path, "np") as file:
        keys: list[str] = file.keys()
        for key in keys:
            part, _, name = key.partition(".")
            parts[part][name] = file.get_tensor(key).copy()  # Windows cannot replace a file that is still mapped
        return parts, file.metadata()
