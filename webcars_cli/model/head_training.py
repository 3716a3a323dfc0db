"""Training and applying the head on cached features."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..settings import TrainSettings
from .device import one_torch_thread
from .grid import POOLED_SCALE
from .head import REGULARISER_WEIGHT, Head, regulariser
from .sampling import GroupSampler, TrainingData

LEAST_GROUPS = 128  # in a step
LEAST_STEPS = 10  # in an epoch, however few the images
MOST_STEPS = 150  # by then each category has given 300 groups, and a linear head gains little from more
CLASSIFIER_RATE = 0.01  # learning rate for each category: with more of them, each is in fewer groups
CLASSIFIER_DECAY = 3.0  # weight decay, divided by the number of images, so that more earn a sharper fit
DETECTOR_RATE = 0.3
DETECTOR_DECAY = 0.005
_WORTH_A_THREAD = 200  # groups in a step


class DeviceFeatures:
    """Whitened embeddings and their grids, moved to the device once for all the heads that use them."""

    def __init__(self, whitened: np.ndarray, grid: np.ndarray, grid_mean: np.ndarray, device: torch.device) -> None:
        self.device = device
        # What does not fit on a GPU stays behind, and goes over a step at a time.
        fits = device.type != "cuda" or whitened.nbytes + grid.nbytes < torch.cuda.mem_get_info(device)[0] / 2
        self._shared, self._local = (torch.from_numpy(part).to(device if fits else "cpu") for part in (whitened, grid))
        self._local_mean = torch.from_numpy(grid_mean).to(device)

    def take(self, groups: np.ndarray) -> tuple[Tensor, Tensor]:
        rows = torch.from_numpy(groups).to(self._shared.device).flatten()
        shared, local = (
            part.index_select(0, rows).to(self.device).float().unflatten(0, groups.shape)
            for part in (self._shared, self._local)
        )
        return shared.mul_(POOLED_SCALE), local.sub_(self._local_mean)

    def new_head(self, categories: int, settings: TrainSettings) -> Head:
        return Head(self._shared.shape[-1], self._local.shape[-1], categories, settings.attention).to(self.device)


def fit_head(
    features: DeviceFeatures, training_data: TrainingData, settings: TrainSettings, rng: np.random.Generator
) -> Head:
    """Return a trained head. On a CPU, a large step is shared among threads that sleep while they wait."""
    head = features.new_head(training_data.n_classes, settings)
    images = np.count_nonzero(training_data.weights)
    if not images:
        return head
    size = settings.images_per_group
    groups = max(LEAST_GROUPS, 2 * training_data.n_classes)
    steps = settings.epochs * min(max(LEAST_STEPS, math.ceil(images / (groups * size))), MOST_STEPS)
    examples = GroupSampler(training_data.labels, training_data.weights)
    pools = [pool for pool in training_data.negatives if len(pool) and settings.method.regularises]
    from_each_pool = groups // (2 * len(pools) or 1)

    classifier = {"lr": CLASSIFIER_RATE * training_data.n_classes, "weight_decay": CLASSIFIER_DECAY / images}
    detector = {"lr": DETECTOR_RATE, "weight_decay": DETECTOR_DECAY}
    optimiser = torch.optim.SGD(
        [{"params": head.classifier.parameters(), **classifier}, {"params": head.detector.parameters(), **detector}],
        momentum=0.9,
        nesterov=True,
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    weights = list(head.parameters())

    def gradients(drawn: np.ndarray, labels: np.ndarray, negatives: np.ndarray) -> tuple[Tensor, ...]:
        """Return the gradients of these groups' share of the step's loss."""
        logits, u = head(*features.take(drawn))
        loss = functional.cross_entropy(logits, torch.from_numpy(labels).to(features.device), reduction="sum") / groups
        if pools:
            hinges = regulariser(u, +1).sum() + regulariser(head.detect(*features.take(negatives)), -1).sum()
            loss = loss + REGULARISER_WEIGHT * hinges / (groups + len(pools) * from_each_pool)
        return torch.autograd.grad(loss, weights, materialize_grads=True)

    parts = max(min(torch.get_num_threads(), groups // _WORTH_A_THREAD), 1) if features.device.type == "cpu" else 1
    with one_torch_thread(), ThreadPoolExecutor(parts, initializer=torch.set_num_threads, initargs=(1,)) as threads:
        for _ in range(steps):
            drawn, labels = examples.draw(groups, size, rng)
            negatives = np.concatenate([drawn[:0], *(rng.choice(pool, (from_each_pool, size)) for pool in pools)])
            own, *shared = zip(*(np.array_split(rows, parts) for rows in (drawn, labels, negatives)), strict=True)
            others = [threads.submit(gradients, *part) for part in shared]
            for weight, *found in zip(weights, gradients(*own), *(other.result() for other in others), strict=True):
                weight.grad = reduce(Tensor.add_, found)
            optimiser.step()
            schedule.step()
    return head


@torch.inference_mode()
@one_torch_thread()
def apply_head(head: Head, features: DeviceFeatures, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each image's logits on its own, and the detector's response at each position."""
    logits, u = head(*features.take(rows[:, None]))
    return logits.cpu().numpy(), u[:, 0].cpu().numpy()
