"""Training a backbone and the head together, in one process or several."""

import math
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ..choices import Optimiser
from ..errors import ModelError
from ..parallel import map_ahead
from ..progress import Progress
from ..records import Epoch
from ..settings import TrainSettings
from . import distributed
from .batches import NEGATIVE, Batch, Batches
from .checkpoint import load_checkpoint, save_checkpoint
from .device import can_compile
from .finetune_model import TrainableModel, crop_and_flip
from .head import REGULARISER_WEIGHT, regulariser
from .memory import is_out_of_memory
from .sampling import TrainingData

SAVE_EVERY = 60.0  # seconds: the most work that a kill can lose
ADAMW_HEAD_RATE = 30  # times the backbone's, since the head starts from nothing
_WORTH_COMPILING = 5000  # steps


class Trainer:
    def __init__(
        self, model: TrainableModel, pixels: np.ndarray, training_data: TrainingData, settings: TrainSettings
    ) -> None:
        if settings.step_groups < distributed.size():
            raise ModelError(f"--step-groups must be at least {distributed.size()}, one for each process.")
        self._model, self._settings = model, settings
        on_cuda = model.device.type == "cuda"
        self.batches = Batches(pixels, training_data, settings, model.side, pin=on_cuda)
        self._steps = settings.epochs * self.batches.steps_per_epoch
        self._micro_batch = settings.step_groups + self.batches.negatives  # groups that the device holds at once
        self._optimiser = _optimiser(model, settings)
        self._scaler = torch.GradScaler(model.device.type, enabled=model.precision == torch.float16)
        self._full_rates = [group["lr"] for group in self._optimiser.param_groups]
        self._forward: nn.Module = model
        if distributed.size() > 1:
            self._forward = nn.parallel.DistributedDataParallel(model)
        if on_cuda:
            torch.backends.cudnn.benchmark = True
            if self._steps >= _WORTH_COMPILING and can_compile(model.device):
                torch._dynamo.config.suppress_errors = True  # a layer that will not compile runs as it is
                model.compile()

    def run(self, checkpoint: Path, progress: Progress) -> list[Epoch]:
        """Train to the end, from `checkpoint` if it exists."""
        done, history = load_checkpoint(checkpoint, self._model, self._optimiser, self._scaler)
        self._model.train(self._model.updates_batch_norm)
        steps, per_epoch = range(done, self._steps), self.batches.steps_per_epoch
        sums, saved_at = torch.zeros(2, device=self._model.device), time.monotonic()
        batches = progress.track(map_ahead(self.batches, steps, ahead=8), "Fine-tuning", len(steps), "steps")
        for step, batch in zip(steps, batches, strict=True):
            torch.manual_seed(self._settings.seed + step * distributed.size() + distributed.rank())
            sums += self.accumulate_gradients(batch)
            for group, rate in zip(self._optimiser.param_groups, self._full_rates, strict=True):
                group["lr"] = rate * self._lr_factor(step)
            self._scaler.step(self._optimiser)
            self._scaler.update()
            ends_epoch = (step + 1) % per_epoch == 0
            if step % 20 == 19 or ends_epoch:  # reading the sums waits for the device, so not at every step
                _add_to_history(history, step // per_epoch + 1, sums / per_epoch)
                sums.zero_()
                if not distributed.rank() and (step + 1 == self._steps or time.monotonic() - saved_at > SAVE_EVERY):
                    save_checkpoint(checkpoint, self._model, self._optimiser, self._scaler, step + 1, history)
                    saved_at = time.monotonic()
        self._model.eval()
        return history

    def accumulate_gradients(self, batch: Batch) -> Tensor:
        """Leave the step's gradients in the model, and return this process's part of its loss and accuracy."""
        while True:
            self._optimiser.zero_grad()
            starts = range(0, len(batch.labels), self._micro_batch)
            try:
                return torch.stack([self._forward_backward(batch, at, at == starts[-1]) for at in starts]).sum(dim=0)
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                if self._micro_batch == 1 or distributed.size() > 1:
                    raise ModelError(
                        f"{self._model.device} is out of memory. Lower --step-groups, --group-size or --image-size."
                    ) from error
            self._micro_batch = math.ceil(self._micro_batch / 2)

    def _forward_backward(self, batch: Batch, start: int, is_last: bool) -> Tensor:
        model, batches = self._model, self.batches
        pixels, corners, flips, labels, targets = (
            part[start : start + self._micro_batch].to(model.device, non_blocking=True) for part in vars(batch).values()
        )
        crops = crop_and_flip(pixels.flatten(0, 1), corners.flatten(0, 1), flips.flatten(), model.side)
        with nullcontext() if is_last or self._forward is model else self._forward.no_sync():  # type: ignore[operator]
            logits, u = self._forward(crops.unflatten(0, flips.shape))
            loss = -(targets * logits.log_softmax(dim=1)).sum() / batches.examples
            hinges = regulariser(u, torch.where(labels == NEGATIVE, -1, 1)).sum()
            # Weighted by zero without R, because every process must send a gradient for every weight.
            weight = REGULARISER_WEIGHT * bool(batches.negatives) / (batches.examples + batches.negatives)
            loss = loss + weight * hinges
            # The processes' gradients are averaged, and the parts should add up.
            self._scaler.scale(loss * distributed.size()).backward()
        return torch.stack([loss.detach(), (logits.argmax(dim=1) == labels).sum() / batches.examples])

    def _lr_factor(self, step: int) -> float:
        if self._settings.optimiser is Optimiser.SGD:
            return 0.1 if step // self.batches.steps_per_epoch >= math.ceil(self._settings.epochs / 2) else 1.0
        warmed_up = min(1.0, (step + 1) / (0.1 * self._steps))
        return warmed_up * (1 + math.cos(math.pi * step / self._steps)) / 2


def _optimiser(model: TrainableModel, settings: TrainSettings) -> torch.optim.Optimizer:
    head, rate, fused = list(model.head.parameters()), settings.learning_rate, model.device.type == "cuda"
    backbone = [
        weight
        for weight in model.vision.parameters()
        if weight.requires_grad and all(weight is not own for own in head)
    ]
    if settings.optimiser is Optimiser.SGD:
        return torch.optim.SGD(backbone + head, rate, momentum=0.9, nesterov=True, weight_decay=5e-4, fused=fused)
    groups: list[dict] = [{"params": backbone}, {"params": head, "lr": ADAMW_HEAD_RATE * rate}]
    return torch.optim.AdamW(groups, rate, weight_decay=0.05, fused=True)


def _add_to_history(history: list[Epoch], epoch: int, shares: Tensor) -> None:
    if distributed.size() > 1:
        torch.distributed.all_reduce(shares)
    loss, accuracy = shares.tolist()
    if not math.isfinite(loss):
        raise ModelError(f"Training diverged in epoch {epoch}. Lower --learning-rate.")
    earlier = history.pop() if len(history) == epoch else Epoch(epoch, 0.0, 0.0)
    history.append(Epoch(epoch, earlier.loss + loss, earlier.accuracy + accuracy))
