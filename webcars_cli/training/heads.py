"""Fitting the paper's head to a frozen backbone's whitened features."""

import numpy as np
import torch

from ..model.head import Head
from ..model.head_training import DeviceFeatures, apply_head, fit_head
from ..model.sampling import TrainingData
from ..ranking.whitening import fit_whitening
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
