"""All that an interrupted fine-tuning run needs to go on as if it had not stopped."""

import json
from collections import defaultdict
from pathlib import Path

import torch

from ..records import Epoch, as_json
from .finetune_model import TrainableModel
from .tensors import read_tensors, write_tensors
from .weights import is_whole


def save_checkpoint(
    path: Path,
    model: TrainableModel,
    optimiser: torch.optim.Optimizer,
    scaler: torch.GradScaler,
    step: int,
    history: list[Epoch],
) -> None:
    moments = {
        f"{index}.{name}": value
        for index, state in optimiser.state_dict()["state"].items()
        for name, value in state.items()
    }
    notes = {"step": str(step), "history": as_json(history), "scaler": as_json(scaler.state_dict())}
    write_tensors(path, {**model.tensors(), "moments": moments}, **notes)


def load_checkpoint(
    path: Path, model: TrainableModel, optimiser: torch.optim.Optimizer, scaler: torch.GradScaler
) -> tuple[int, list[Epoch]]:
    """Return the steps done, and their history. A file that is gone or cut short counts as 0 steps."""
    if not is_whole(path):
        return 0, []
    parts, notes = read_tensors(path)
    model.load_tensors(parts["model"])
    if scaling := json.loads(notes.get("scaler", "{}")):
        scaler.load_state_dict(scaling)
    weights = [weight for group in optimiser.param_groups for weight in group["params"]]
    state: dict[int, dict[str, torch.Tensor]] = defaultdict(dict)
    for key, saved in parts["moments"].items():
        (index, name), value = key.split("."), torch.from_numpy(saved)
        # Fused optimisers need each moment tensor to have its weight's memory layout.
        state[int(index)][name] = torch.empty_like(weights[int(index)]).copy_(value) if value.ndim else value
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
    return int(notes["step"]), [Epoch(**epoch) for epoch in json.loads(notes["history"])]
