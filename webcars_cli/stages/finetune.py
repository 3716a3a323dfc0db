"""Fine-tuning on a workspace's pictures: sizing them once, and sharing the work among the team."""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..atomic import atomic_path
from ..errors import WorkspaceError
from ..imaging.decode import squashed
from ..model import team
from ..model.device import choose_device
from ..model.finetune import Trainer
from ..model.sampling import Lesson
from ..model.tunable import Tunable
from ..model.weights import Weights, find_weights
from ..parallel import in_blocks, map_on_all_cores
from ..progress import SILENT, Progress
from ..records import Epoch, Outputs, as_json
from ..settings import TrainSettings
from ..store.files import file_size, read_stored

SCRATCH = "finetuning"
_LOOK_AT_ONCE = 32


@dataclass(frozen=True)
class Tuned:
    model: Tunable
    history: list[Epoch]
    checkpoint: Path


class Finetuning:
    """Trains on `files`, (sha256, stored path) pairs, whose places are the rows of a lesson."""

    def __init__(self, root: Path, files: Sequence[tuple[str, str]], weights: Weights, progress: Progress) -> None:
        self._root, self._files, self._weights, self._progress = root, files, weights, progress
        self._scratch = root / SCRATCH

    def fit(self, lesson: Lesson, settings: TrainSettings) -> Tuned:
        """The same lesson and settings carry on from their checkpoint, on any device."""
        model = Tunable(self._weights, lesson.categories, settings, choose_device(settings.device))
        pixels = self._sized(model.stored_side)
        recipe = as_json([pixels.name, self._weights.revision, replace(settings, device="auto")]).encode()
        arrays = (lesson.labels, lesson.weights, *lesson.negatives)
        checkpoint = self._scratch / f"{_digest(recipe, *(array.tobytes() for array in arrays))}.safetensors"
        with team.others_run(_help_to_train, self._weights.name, pixels, lesson, settings, checkpoint):
            trainer = Trainer(model, _mapped(pixels, model.stored_side), lesson, settings)
            return Tuned(model, trainer.run(checkpoint, self._progress), checkpoint)

    def look(self, model: Tunable, rows: np.ndarray) -> Outputs:
        pixels = _mapped(self._sized(model.stored_side), model.stored_side)
        blocks = list(in_blocks(rows, _LOOK_AT_ONCE))
        return Outputs.joined(
            model.look(list(pixels[b])) for b in self._progress.track(blocks, "Judging", len(blocks), "batches")
        )

    def _sized(self, side: int) -> Path:
        """Every picture squashed to `side`, in one file: decoding at each step could not keep up with a GPU."""
        path = self._scratch / f"{_digest(*(sha256.encode() for sha256, _ in self._files))}-{side}.pixels"
        needed = len(self._files) * side * side * 3
        if file_size(str(path)) == needed:
            return path
        tidy(self._root)  # what is there was for other pictures
        if needed > shutil.disk_usage(self._root).free:
            raise WorkspaceError(f"Fine-tuning needs {needed / 1e9:.1f} GB in {self._root}. Free some space.")
        read = partial(read_stored, self._root, partial(squashed, size=(side, side)))
        pictures = map_on_all_cores(read, [stored for _, stored in self._files])
        with atomic_path(path) as partial_path, partial_path.open("wb") as file:
            for picture in self._progress.track(pictures, "Sizing", len(self._files)):
                file.write(picture.tobytes())
        return path


def tidy(root: Path) -> None:
    """Remove the sized pictures and the checkpoints, once the results are safe."""
    shutil.rmtree(root / SCRATCH, ignore_errors=True)


def _help_to_train(backbone: str, pixels: Path, lesson: Lesson, settings: TrainSettings, checkpoint: Path) -> None:
    model = Tunable(find_weights(backbone, SILENT), lesson.categories, settings, choose_device(settings.device))
    Trainer(model, _mapped(pixels, model.stored_side), lesson, settings).run(checkpoint, SILENT)


def _mapped(pixels: Path, side: int) -> np.ndarray:
    return np.asarray(np.memmap(pixels, np.uint8, "r")).reshape(-1, side, side, 3)


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:24]
