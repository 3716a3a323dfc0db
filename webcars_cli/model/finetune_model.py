"""The models that are trained end to end: a backbone joined to the paper's head, and a plain small student."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext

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


class TrainableModel(nn.Module):
    """It sees crops of `side` px, out of images that are squashed to `stored_side`."""

    head: nn.Module  # the part that starts from nothing
    updates_batch_norm: bool

    def __init__(self, weights: Weights, categories: int, settings: TrainSettings, device: torch.device) -> None:
        super().__init__()
        torch.manual_seed(settings.seed)
        self.network = load_network(weights, pretrained=not settings.from_scratch)
        self.vision = self.network.vision
        self.device, self.precision = device, training_precision(device, settings.precision)
        if device.type == "cpu" and any(getattr(layer, "groups", 1) > 1 for layer in self.vision.modules()):
            self.precision = torch.float32  # depthwise convolutions are slower there in bfloat16
        self.side = settings.image_size or min(self.network.size)
        self.stored_side = round(self.side * _STORED_PER_SEEN)
        self.input_size = self.stored_side, self.stored_side
        try:
            probe = self.network.feature_map(torch.zeros(1, 3, self.side, self.side))
        except (RuntimeError, ValueError, AssertionError) as error:
            raise ModelError(
                f"'{weights.name}' does not take {self.side} px. Give --image-size {min(self.network.size)}."
            ) from error
        self._add_head(probe, categories, settings)
        del probe  # its graph holds on to the weights
        self.to(device, memory_format=memory_format(device)).eval()  # type: ignore[call-overload]

    def forward(self, groups: Tensor) -> tuple[Tensor, Tensor]:
        """Return each group's logits and the detector's `u`, from bytes (groups, K, side, side, 3)."""
        return self._outputs(groups)[1:]

    def predict(self, stored: Sequence[np.ndarray]) -> Outputs:
        """Return the outputs for each image on its own, by its central crop."""
        start = (self.stored_side - self.side) // 2
        centre = slice(start, start + self.side)
        return self._predict(torch.from_numpy(np.stack(stored)[:, centre, centre]))

    def tensors(self) -> dict[str, dict]:
        return {"model": self.state_dict()}

    def load_tensors(self, saved: Mapping[str, np.ndarray]) -> None:
        """Load saved weights. A layer that was freed before it was saved stays as it is."""
        self.load_state_dict(
            self.state_dict() | {name: torch.from_numpy(array) for name, array in saved.items() if array.size}
        )

    def _add_head(self, feature_map: Tensor, categories: int, settings: TrainSettings) -> None:
        raise NotImplementedError

    def _outputs(self, groups: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each group's mean feature, its logits, and `u`."""
        raise NotImplementedError

    @torch.inference_mode()
    def _predict(self, images: Tensor) -> Outputs:
        pooled, logits, u = self._outputs(images.to(self.device)[:, None])
        return Outputs(*(part.cpu().numpy() for part in (functional.normalize(pooled, dim=1), logits, u[:, 0])))

    def _mixed_precision(self) -> AbstractContextManager[object]:
        return torch.autocast(self.device.type, self.precision) if self.precision != torch.float32 else nullcontext()


class FinetuneModel(TrainableModel):
    """As in the paper, `x` is the backbone's last feature map and nothing else."""

    head: Head

    def attention_map(self, stored: Sequence[np.ndarray]) -> np.ndarray:
        """Return the detector's response `u` at each position of the whole of each image."""
        whole = functional.interpolate(
            torch.from_numpy(np.stack(stored)).permute(0, 3, 1, 2), self.side, mode="bilinear"
        )
        return self._predict(whole.permute(0, 2, 3, 1)).responses

    def _add_head(self, feature_map: Tensor, categories: int, settings: TrainSettings) -> None:
        # Layers after the feature map, such as VGG's classifier, are not trained, and are freed if they never run.
        feature_map.sum().backward()
        for parameter in self.vision.parameters():
            if parameter.grad is None:
                parameter.requires_grad_(False)
                if not self.network.runs_later_layers:
                    parameter.data = torch.empty(0)
            parameter.grad = None
        self.head = Head(0, feature_map.shape[1], categories, settings.attention)
        # Pretrained batch statistics stay as they are, so a step is the same however it is split.
        self.updates_batch_norm = settings.from_scratch

    def _outputs(self, groups: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        with self._mixed_precision():
            feature_map = self.network.feature_map(self.network.normalise(groups.flatten(0, 1)))
        local = feature_map.float().flatten(2).transpose(1, 2).unflatten(0, groups.shape[:2])
        logits, u = self.head(None, local)
        return local.mean(dim=(1, 2)), logits, u


class StudentModel(TrainableModel):
    """A timm model with its own classifier, so that timm can load it. Its groups are single images."""

    updates_batch_norm = True

    @property
    def head(self) -> nn.Module:  # type: ignore[override]
        return self.vision.get_classifier()

    def classify(self, normalised: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features before the classifier, and the logits. Training needs only the second."""
        features = self.vision.forward_features(normalised)
        logits = self.vision.forward_head(features)
        return logits if self.training else self.vision.forward_head(features, pre_logits=True), logits

    def _add_head(self, feature_map: Tensor, categories: int, settings: TrainSettings) -> None:
        self.vision.reset_classifier(categories)

    def _outputs(self, groups: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        with self._mixed_precision():
            pooled, logits = self.classify(self.network.normalise(groups[:, 0]))
        return pooled.float(), logits.float(), logits.new_zeros(len(logits), 1, 1, dtype=torch.float32)


def crop_and_flip(stored: Tensor, corners: Tensor, flips: Tensor, side: int) -> Tensor:
    """Return a different crop of each image (N, H, W, 3), as one gather on whichever device holds them."""
    steps = torch.arange(side, device=stored.device)
    rows = corners[:, :1] + steps
    columns = corners[:, 1:] + torch.where(flips[:, None], side - 1 - steps, steps)
    images = torch.arange(len(stored), device=stored.device)
    return stored[images[:, None, None], rows[:, :, None], columns[:, None, :]]
