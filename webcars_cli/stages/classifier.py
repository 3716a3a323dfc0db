"""The trained classifier, and its file."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.numpy import save

from ..model.fit import DeviceFeatures, apply_head
from ..ranking.whitening import Whitening
from ..records import Features
from ..settings import TrainSettings
from ..store.files import atomic_path


@dataclass(frozen=True)
class Classifier:
    categories: list[str]
    whitening: Whitening
    head: dict[str, torch.Tensor]
    name_weights: np.ndarray  # (categories, dimensions); names help most where few good pictures are left

    def logits(self, features: Features, settings: TrainSettings) -> np.ndarray:
        inputs = DeviceFeatures(self.whitening.apply(features), torch.device("cpu"))
        head = inputs.new_head(len(self.categories), settings)
        head.load_state_dict(self.head)
        return apply_head(head, inputs, np.arange(len(features)))[0] + features.pooled @ self.name_weights.T


def save_classifier(classifier: Classifier, path: Path) -> None:
    arrays = {
        "name_weights": classifier.name_weights,
        **{f"whitening.{name}": array for name, array in vars(classifier.whitening).items()},
        **{f"head.{name}": tensor.cpu().numpy() for name, tensor in classifier.head.items()},
    }
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    with atomic_path(path) as partial:
        partial.write_bytes(save(contiguous, {"categories": json.dumps(classifier.categories)}))


def load_classifier(path: Path) -> Classifier:
    with safe_open(path, "numpy") as file:

        def part(prefix: str) -> dict[str, np.ndarray]:
            names: list[str] = file.keys()
            return {name.removeprefix(prefix): file.get_tensor(name) for name in names if name.startswith(prefix)}

        return Classifier(
            json.loads(file.metadata()["categories"]),
            Whitening(**part("whitening.")),
            {name: torch.from_numpy(array) for name, array in part("head.").items()},
            file.get_tensor("name_weights"),
        )
