"""A backbone joined to the paper's head, to be trained end to end."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..errors import ModelError
from ..records import Outputs
from ..settings import TrainSettings
from .device import memory_format, training_precision
from .head import Head
from .networks import load_network
from .weights import Weights

_STORED_PER_SEEN = 256 / 224  # the paper's margin for random crops


class FinetuneModel(nn.Module):
    """As in the paper, `x` is the backbone's last feature map and nothing else."""

    def __init__(self, weights: Weights, categories: int, settings: TrainSettings, device: torch.device) -> None:
        super().__init__()
        torch.manual_seed(settings.seed)
        self._network = load_network(weights, pretrained=not settings.from_scratch)
        self.vision = self._network.vision
        self.device, self.precision = device, training_precision(device, settings.precision)
        self.side = settings.image_size or min(self._network.size)
        self.stored_side = round(self.side * _STORED_PER_SEEN)
        self.input_size = self.stored_side, self.stored_side
        try:
            probe = self._network.feature_map(torch.zeros(1, 3, self.side, self.side))
        except (RuntimeError, ValueError, AssertionError) as error:
            raise ModelError(
                f"'{weights.name}' does not take {self.side} px. Give --image-size {min(self._network.size)}."
            ) from error
        # Layers after the feature map, such as VGG's classifier, are not trained, and are freed if they never run.
        probe.sum().backward()
        for parameter in self.vision.parameters():
            if parameter.grad is None:
                parameter.requires_grad_(False)
                if not self._network.runs_later_layers:
                    parameter.data = torch.empty(0)
            parameter.grad = None
        self.head = Head(0, probe.shape[1], categories, settings.attention)
        self.to(device, memory_format=memory_format(device)).eval()  # type: ignore[call-overload]

    def forward(self, groups: Tensor) -> tuple[Tensor, Tensor]:
        """Return each group's logits and the detector's `u`, from bytes (groups, K, side, side, 3)."""
        local = self._positions(groups.flatten(0, 1)).unflatten(0, groups.shape[:2])
        return self.head(None, local)

    def predict(self, stored: Sequence[np.ndarray]) -> Outputs:
        """Return the outputs for each image on its own, by its central crop."""
        start = (self.stored_side - self.side) // 2
        centre = slice(start, start + self.side)
        return self._predict(torch.from_numpy(np.stack(stored)[:, centre, centre]))

    def attention_map(self, stored: Sequence[np.ndarray]) -> np.ndarray:
        """Return the detector's response `u` at each position of the whole of each image."""
        whole = functional.interpolate(
            torch.from_numpy(np.stack(stored)).permute(0, 3, 1, 2), self.side, mode="bilinear"
        )
        return self._predict(whole.permute(0, 2, 3, 1)).responses

    def tensors(self) -> dict[str, dict]:
        return {"model": self.state_dict()}

    def load_tensors(self, saved: Mapping[str, Tensor]) -> None:
        """Load saved weights. A layer that was freed before it was saved stays as it is."""
        self.load_state_dict(self.state_dict() | {name: tensor for name, tensor in saved.items() if tensor.numel()})

    @torch.inference_mode()
    def _predict(self, images: Tensor) -> Outputs:
        local = self._positions(images.to(self.device))[:, None]
        logits, u = self.head(None, local)
        pooled = functional.normalize(local.mean(dim=(1, 2)), dim=1)
        return Outputs(pooled.cpu().numpy(), logits.cpu().numpy(), u[:, 0].cpu().numpy())

    def _positions(self, images: Tensor) -> Tensor:
        with torch.autocast(self.device.type, self.precision) if self.precision != torch.float32 else nullcontext():
            feature_map = self._network.feature_map(self._network.normalise(images))
        return feature_map.float().flatten(2).transpose(1, 2)


def crop_and_flip(stored: Tensor, corners: Tensor, flips: Tensor, side: int) -> Tensor:
    """Return a different crop of each image (N, H, W, 3), as one gather on whichever device holds them."""
    steps = torch.arange(side, device=stored.device)
    rows = corners[:, :1] + steps
    columns = corners[:, 1:] + torch.where(flips[:, None], side - 1 - steps, steps)
    images = torch.arange(len(stored), device=stored.device)
    return stored[images[:, None, None], rows[:, :, None], columns[:, None, :]]
