"""Run under torchrun or alone: save the gradients of one fine-tuning step to the file named."""

import sys

import numpy as np
import torch
from fetch_weights import SMALL_BACKBONE

from webcars_cli import TrainSettings
from webcars_cli.model import distributed
from webcars_cli.model.finetune_model import FinetuneModel
from webcars_cli.model.sampling import TrainingData
from webcars_cli.model.trainer import Trainer
from webcars_cli.model.weights import find_weights
from webcars_cli.progress import SILENT


def gradients(device="cpu"):
    # Seven groups in all, so that two processes get unequal shares.
    settings = TrainSettings(
        backbone=SMALL_BACKBONE,
        finetune=True,
        image_size=64,
        step_groups=5,
        precision="full" if device == "cpu" else "fast",
    )
    model = FinetuneModel(find_weights(SMALL_BACKBONE, SILENT), 3, settings, torch.device(device))
    for parameter in model.head.parameters():
        torch.nn.init.normal_(parameter, std=0.1)  # a head of zeros would pass nothing back
    pixels = np.random.default_rng(0).integers(256, size=(16, *model.input_size, 3), dtype=np.uint8)
    trainer = Trainer(model, pixels, TrainingData(3, np.arange(12) % 3, np.ones(12), [np.arange(12, 16)]), settings)
    trainer.accumulate_gradients(trainer.batches(0))
    return {name: parameter.grad.cpu() for name, parameter in model.named_parameters() if parameter.requires_grad}


if __name__ == "__main__":
    with distributed.on_rank_zero("cpu"), distributed.workers_run(gradients):
        torch.save(gradients(), sys.argv[1])
