"""The groups of each fine-tuning step. They depend on the seed and the step alone, so a run can resume or be shared."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..settings import TrainSettings
from . import distributed
from .sampling import GroupSampler, TrainingData

NEGATIVE = -1  # the label of a group of negatives
TEACHER_SHARE = 0.5  # of a target, beside the label: knowledge distillation
_GROUPS_PER_NEGATIVE = 4


@dataclass(frozen=True)
class Batch:
    """This process's share of a step."""

    pixels: Tensor  # (groups, K, stored side, stored side, 3)
    corners: Tensor  # (groups, K, 2)
    flips: Tensor  # (groups, K)
    labels: Tensor
    targets: Tensor  # (groups, categories): the probabilities to learn, and zeros for negatives


class Batches:
    def __init__(
        self, pixels: np.ndarray, training_data: TrainingData, settings: TrainSettings, side: int, *, pin: bool
    ) -> None:
        self._pixels, self._training_data, self._settings, self._pin = pixels, training_data, settings, pin
        self._slack = pixels.shape[1] - side
        self._examples = GroupSampler(training_data.labels, training_data.weights)
        self.examples = settings.step_groups
        regularised = settings.method.regularises and any(map(len, training_data.negatives))
        self.negatives = self.negative_groups(settings) if regularised else 0
        seen = settings.passes * np.count_nonzero(training_data.weights)
        self.steps_per_epoch = math.ceil(seen / (self.examples * settings.images_per_group))

    @staticmethod
    def negative_groups(settings: TrainSettings) -> int:
        return math.ceil(settings.step_groups / _GROUPS_PER_NEGATIVE)

    def __call__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._settings.seed, step])
        size = self._settings.images_per_group
        rows, labels = self._examples.draw(self.examples, size, rng)
        if self.negatives:
            pools = [pool for pool in self._training_data.negatives if len(pool)]
            drawn = [rng.choice(pools[(step + group) % len(pools)], size) for group in range(self.negatives)]
            rows, labels = np.vstack([rows, *drawn]), np.append(labels, [NEGATIVE] * self.negatives)
        corners, flips = rng.integers(self._slack + 1, size=(*rows.shape, 2)), rng.random(rows.shape) < 0.5
        mine = slice(distributed.rank(), None, distributed.size())
        targets = (labels[mine, None] == np.arange(self._training_data.n_classes)).astype(np.float32)
        if (taught := self._training_data.teacher) is not None:
            targets += TEACHER_SHARE * (taught[rows[mine, 0]] - targets)
        parts = map(torch.from_numpy, (self._pixels[rows[mine]], corners[mine], flips[mine], labels[mine], targets))
        return Batch(*(part.pin_memory() if self._pin else part for part in parts))
