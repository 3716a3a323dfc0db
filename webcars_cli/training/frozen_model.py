"""The default model: the paper's head on a frozen backbone's whitened features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ..model.backbone import Backbone, full_grid, pack, unpack
from ..model.head import Head
from ..model.head_training import DeviceFeatures, apply_head, fit_head
from ..model.sampling import TrainingData
from ..ranking.blocks import as_float32, blocks
from ..ranking.whitening import Whitening, fit_whitening
from ..records import Features, Outputs
from ..settings import TrainSettings


class HeadTrainer:
    """Fits heads to rows of `features`, of which the rows `usual` set the whitening."""

    def __init__(self, features: Features, usual: np.ndarray, device: torch.device) -> None:
        self.features = features
        self.whitening = fit_whitening(features, usual)
        self.whitened, self.lengths = self.whitening.apply(features.pooled)
        self._on_device = DeviceFeatures(self.whitened, features.grid, self.whitening.grid_mean, device)

    def fit(self, data: TrainingData, settings: TrainSettings, rng: np.random.Generator) -> Head:
        return fit_head(self._on_device, data, settings, rng)

    def predict(self, head: Head, rows: np.ndarray) -> Outputs:
        return Outputs(self.features.pooled[rows], *apply_head(head, self._on_device, rows))


@dataclass(frozen=True)
class FrozenModel:
    backbone: Backbone
    whitening: Whitening
    head: Head
    name_weights: np.ndarray  # (categories, dimensions); names help most where few good images are left

    @property
    def input_size(self) -> tuple[int, int]:
        return self.backbone.network.size

    def predict(self, prepared: Sequence[np.ndarray]) -> Outputs:
        return self.predict_features(unpack(self.backbone.embed(prepared)))

    def predict_features(self, features: Features) -> Outputs:
        return Outputs.joined(self._predict_block(features[rows]) for rows in blocks(len(features)))

    def attention_map(self, prepared: Sequence[np.ndarray]) -> np.ndarray:
        """Return the detector's response at every position of the full grid, though it learnt from the small one."""
        seen = self.backbone.encode_image(prepared)
        return self.predict_features(Features(unpack(pack(*seen)).pooled, full_grid(seen[1]))).responses

    def tensors(self) -> dict[str, dict]:
        names = {"weights": self.name_weights}
        return {"whitening": vars(self.whitening), "head": self.head.state_dict(), "names": names}

    @classmethod
    def from_tensors(cls, backbone: Backbone, parts: dict[str, dict], settings: TrainSettings) -> "FrozenModel":
        whitening = Whitening(**{name: tensor.numpy() for name, tensor in parts["whitening"].items()})
        name_weights = parts["names"]["weights"].numpy()
        head = Head(len(whitening.mean), len(whitening.grid_mean), len(name_weights), settings.attention)
        head.load_state_dict(parts["head"])
        return cls(backbone, whitening, head, name_weights)

    def _predict_block(self, features: Features) -> Outputs:
        whitened, _ = self.whitening.apply(features.pooled)
        inputs = DeviceFeatures(whitened, features.grid, self.whitening.grid_mean, torch.device("cpu"))
        logits, u = apply_head(self.head, inputs, np.arange(len(features)))
        return Outputs(features.pooled, logits + as_float32(features.pooled) @ self.name_weights.T, u)
