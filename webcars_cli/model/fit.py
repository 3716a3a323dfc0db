"""Training and applying the head on cached features."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..records import Features
from ..settings import TrainSettings
from .head import REGULARISER_WEIGHT, Head, regulariser
from .sampling import GroupSampler

LEAST_GROUPS = 128  # in a step
LEAST_STEPS = 10  # in an epoch, however few the pictures
SHARED_SCALE = 4.0  # the pooled embedding carries more than the grid
CLASSIFIER_RATE = 0.01  # times the categories, since each is in that many fewer groups
CLASSIFIER_DECAY = 3.0  # over the pictures, so that more of them earn a sharper fit
DETECTOR_RATE = 0.3
DETECTOR_DECAY = 0.005
_BLOCK = 8192


class DeviceFeatures:
    """Features moved to the device once, for all the heads that use them."""

    def __init__(self, features: Features, device: torch.device) -> None:
        self.device = device
        self.shared = torch.from_numpy(features.pooled).to(device)
        self.local = torch.from_numpy(features.grid).to(device)

    def take(self, groups: np.ndarray) -> tuple[Tensor, Tensor]:
        rows = torch.from_numpy(groups).to(self.device)
        return self.shared[rows] * SHARED_SCALE, self.local[rows].float()

    def new_head(self, categories: int, settings: TrainSettings) -> Head:
        attention_over = settings.attention_over if settings.method.attends else None
        return Head(self.shared.shape[-1], self.local.shape[-1], categories, attention_over).to(self.device)


@dataclass(frozen=True)
class Lesson:
    """What a head learns from, as rows of the features."""

    categories: int
    labels: np.ndarray
    weights: np.ndarray  # how often each is drawn as an example of its label; may be zero
    negatives: list[np.ndarray]  # each pool is drawn from equally, so that a large one does not drown a small one


def fit_head(features: DeviceFeatures, lesson: Lesson, settings: TrainSettings, rng: np.random.Generator) -> Head:
    head = features.new_head(lesson.categories, settings)
    pictures = np.count_nonzero(lesson.weights)
    if not pictures:
        return head
    size = settings.group_size if settings.method.groups else 1
    groups = max(LEAST_GROUPS, 2 * lesson.categories)
    steps = settings.epochs * max(LEAST_STEPS, math.ceil(pictures / (groups * size)))
    examples = GroupSampler(lesson.labels, lesson.weights, rng)
    pools = [pool for pool in lesson.negatives if len(pool) and settings.method.regularises]

    classifier = {"lr": CLASSIFIER_RATE * lesson.categories, "weight_decay": CLASSIFIER_DECAY / pictures}
    detector = {"lr": DETECTOR_RATE, "weight_decay": DETECTOR_DECAY}
    optimiser = torch.optim.SGD(
        [{"params": head.classifier.parameters(), **classifier}, {"params": head.detector.parameters(), **detector}],
        momentum=0.9,
        nesterov=True,
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        drawn, labels = examples.draw(groups, size)
        logits, u = head(*features.take(drawn))
        loss = functional.cross_entropy(logits, torch.from_numpy(labels).to(features.device))
        if pools:
            drawn = np.concatenate([rng.choice(pool, (groups // (2 * len(pools)), size)) for pool in pools])
            hinges = torch.cat([regulariser(u, +1), regulariser(head.detect(*features.take(drawn)), -1)])
            loss = loss + REGULARISER_WEIGHT * hinges.mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return head


@torch.inference_mode()
def apply_head(head: Head, features: DeviceFeatures, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each picture on its own: its logits, and the detector's strongest response."""
    outputs = [head(*features.take(block[:, None])) for block in np.array_split(rows, len(rows) // _BLOCK + 1)]
    logits = torch.cat([logits for logits, _ in outputs])
    responses = torch.cat([u.amax(dim=(1, 2)) for _, u in outputs])
    return logits.cpu().numpy(), responses.cpu().numpy()
