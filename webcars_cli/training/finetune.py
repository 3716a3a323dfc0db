"""Fine-tuning on a workspace's images: resizing them once, and sharing the work among processes."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..disk import atomic_path
from ..errors import WorkspaceError
from ..imaging.decode import squashed
from ..model import distributed
from ..model.device import choose_device
from ..model.finetune_model import FinetuneModel, StudentModel, TrainableModel
from ..model.sampling import TrainingData
from ..model.trainer import Trainer
from ..model.weights import Weights, find_weights
from ..parallel import in_blocks, map_on_all_cores
from ..progress import SILENT, Progress
from ..records import Epoch, Outputs, as_json
from ..settings import TrainSettings
from ..store.files import file_size, read_stored

_SCRATCH = {
    FinetuneModel: "finetuning",
    StudentModel: "teaching",
}  # apart, so that neither costs the other its checkpoint
_BATCH_SIZE = 32


@dataclass(frozen=True)
class FinetuneRun:
    model: TrainableModel
    history: list[Epoch]
    checkpoint: Path


class Finetuner:
    """Trains on `files`, (sha256, stored path) pairs, whose places are the rows of a `TrainingData`."""

    def __init__(
        self,
        root: Path,
        files: Sequence[tuple[str, str]],
        weights: Weights,
        progress: Progress,
        kind: type[TrainableModel] = FinetuneModel,
    ) -> None:
        self._root, self._files, self._weights, self._progress, self._kind = root, files, weights, progress, kind
        self._scratch = root / _SCRATCH[kind]

    def fit(self, training_data: TrainingData, settings: TrainSettings) -> FinetuneRun:
        """Return a fine-tuned model. The same data and settings carry on from their checkpoint, on any device."""
        model = self._kind(self._weights, training_data.n_classes, settings, choose_device(settings.device))
        pixels = self._resized(model.stored_side)
        recipe = as_json([pixels.name, self._weights.revision, replace(settings, device="auto")]).encode()
        arrays = (training_data.labels, training_data.weights, *training_data.negatives)
        arrays += () if training_data.teacher is None else (training_data.teacher.argmax(axis=1),)
        checkpoint = self._scratch / f"{_digest(recipe, *(array.tobytes() for array in arrays))}.safetensors"
        with distributed.workers_run(
            _train_as_worker, self._kind, self._weights.name, pixels, training_data, settings, checkpoint
        ):
            trainer = Trainer(model, _mapped(pixels, model.stored_side), training_data, settings)
            return FinetuneRun(model, trainer.run(checkpoint, self._progress), checkpoint)

    def predict(self, model: TrainableModel, rows: np.ndarray) -> Outputs:
        pixels = _mapped(self._resized(model.stored_side), model.stored_side)
        blocks = list(in_blocks(rows, _BATCH_SIZE))
        shown = self._progress.track(blocks, "Judging", len(blocks), "batches")
        return Outputs.joined(model.predict(list(pixels[block])) for block in shown)

    def _resized(self, side: int) -> Path:
        """Return one file of every image resized to `side`. Decoding at each step could not keep up with a GPU."""
        path = self._scratch / f"{_digest(*(sha256.encode() for sha256, _ in self._files))}-{side}.pixels"
        needed = len(self._files) * side * side * 3
        if file_size(str(path)) == needed:
            return path
        remove_scratch(self._root, self._kind)  # what is there was for other images
        if needed > shutil.disk_usage(self._root).free:
            raise WorkspaceError(f"Fine-tuning needs {needed / 1e9:.1f} GB in {self._root}. Free some space.")
        read = partial(read_stored, self._root, partial(squashed, size=(side, side)))
        images = map_on_all_cores(read, [stored for _, stored in self._files])
        with atomic_path(path) as partial_path, partial_path.open("wb") as file:
            for image in self._progress.track(images, "Sizing", len(self._files)):
                file.write(image.tobytes())
        return path


def remove_scratch(root: Path, kind: type[TrainableModel] = FinetuneModel) -> None:
    """Remove the sized images and the checkpoints, once the results are safe."""
    shutil.rmtree(root / _SCRATCH[kind], ignore_errors=True)


def _train_as_worker(
    kind: type[TrainableModel],
    backbone: str,
    pixels: Path,
    training_data: TrainingData,
    settings: TrainSettings,
    checkpoint: Path,
) -> None:
    weights = find_weights(backbone, SILENT)
    model = kind(weights, training_data.n_classes, settings, choose_device(settings.device))
    Trainer(model, _mapped(pixels, model.stored_side), training_data, settings).run(checkpoint, SILENT)


def _mapped(pixels: Path, side: int) -> np.ndarray:
    return np.asarray(np.memmap(pixels, np.uint8, "r")).reshape(-1, side, side, 3)


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:24]
