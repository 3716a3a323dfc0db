"""The trained classifier, and its file."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors import SafetensorError
from scipy.special import softmax

from ..errors import InputError, NotReadyError, Rejected
from ..imaging.decode import squashed
from ..model.device import explaining_memory
from ..model.finetune_model import FinetuneModel
from ..model.tensors import read_tensors, write_tensors
from ..model.weights import Weights
from ..parallel import in_blocks, map_ahead
from ..progress import SILENT, Progress
from ..ranking.outliers import OutlierDetector
from ..records import Outputs, as_json
from ..settings import TrainSettings, require_between
from ..store.edits.renames import since_training
from ..store.files import read_stored
from ..store.runs import require_training
from ..store.workspace import Location, open_workspace
from .embed import Embedder
from .frozen_model import FrozenModel

ImageInput = str | PathLike[str] | bytes | Image.Image

_RETRAIN = "The model's file or its backbone has changed. Run `webcars train` again."


@dataclass(frozen=True)
class Guess:
    category: str
    probability: float


@dataclass(frozen=True)
class Prediction:
    category: str | None  # None for "none of these", or if the image could not be read
    top: list[Guess]
    error: str | None = None


class Classifier:
    """Predicts the category of new images. `load_classifier` makes one."""

    def __init__(
        self, categories: list[str], model: FrozenModel | FinetuneModel, outliers: OutlierDetector, embedder: Embedder
    ) -> None:
        self.categories = categories
        self._model, self._outliers, self._embedder = model, outliers, embedder

    def predict(self, picture: ImageInput, top: int = 5) -> Prediction:
        """Classify a path, a file's bytes or a Pillow image."""
        (prediction,) = self.predict_many([picture], top)
        if prediction.error:
            raise InputError(f"The picture cannot be read: {prediction.error}.")
        return prediction

    def predict_many(self, pictures: Iterable[ImageInput], top: int = 5) -> Iterator[Prediction]:
        """Yield a prediction for each image, in order. One that cannot be read has an `error`."""
        require_between("--top", top, 1, 10**9)
        prepared = map_ahead(partial(_prepare, size=self._model.input_size), pictures)
        for batch in in_blocks(prepared, self._embedder.backbone.batch_size):
            readable = [item for item in batch if not isinstance(item, Rejected)]
            with explaining_memory():
                found = self._predictions(self._model.predict(readable), top) if readable else iter(())
            yield from (
                Prediction(None, [], str(item)) if isinstance(item, Rejected) else next(found) for item in batch
            )

    @explaining_memory()
    def label_stored(self, root: Path, files: Sequence[tuple[str, str]]) -> list[str]:
        """Return the likeliest category of each (sha256, stored path), from cached features if it can."""
        if isinstance(self._model, FrozenModel):
            outputs = self._model.predict_features(self._embedder.embed_images(root, files))
        else:
            outputs = Outputs.joined(map(self._model.predict, self._stored_batches(root, [path for _, path in files])))
        return [self.categories[label] for label in outputs.logits.argmax(axis=1)]

    def heat_maps(self, root: Path, paths: Sequence[str]) -> Iterator[np.ndarray]:
        """Yield the detector's `u` over each stored image, as a square."""
        for batch in self._stored_batches(root, paths):
            with explaining_memory():
                responses = self._model.attention_map(batch)
            yield from (u.reshape(round(len(u) ** 0.5), -1) for u in responses)

    def save(self, path: Path, settings: TrainSettings, weights: Weights) -> None:
        name = weights.public_name()
        write_tensors(
            path,
            {**self._model.tensors(), "familiarity": vars(self._outliers)},
            categories=json.dumps(self.categories),
            settings=as_json({**vars(settings), "backbone": name}),
            backbone=name,
            revision=weights.revision,
        )

    def _stored_batches(self, root: Path, paths: Sequence[str]) -> Iterator[list[np.ndarray]]:
        read = partial(read_stored, root, partial(squashed, size=self._model.input_size))
        return in_blocks(map_ahead(read, paths), self._embedder.backbone.batch_size)

    def _predictions(self, outputs: Outputs, top: int) -> Iterator[Prediction]:
        for row, is_outlier in zip(softmax(outputs.logits, axis=1), self._outliers.is_outlier(outputs), strict=True):
            guesses = [Guess(self.categories[label], float(row[label])) for label in np.argsort(-row)[:top]]
            yield Prediction(None if is_outlier else guesses[0].category, guesses)


@explaining_memory()
def load_classifier(workspace: Location, *, device: str = "auto", progress: Progress = SILENT) -> Classifier:
    """Return the classifier last saved in a workspace, or the one in a `.safetensors` file copied from it."""
    path, trained, renamed = Path(workspace).expanduser(), {}, {}
    if path.suffix != ".safetensors":
        with open_workspace(workspace, write=False) as opened:
            trained, renamed = require_training(opened.db).result, since_training(opened.db)
            path = opened.root / trained["model"]
    try:
        parts, notes = read_tensors(path)
        categories, settings = json.loads(notes["categories"]), TrainSettings(**json.loads(notes["settings"]))
    except (OSError, SafetensorError, KeyError, TypeError) as error:
        raise NotReadyError(_RETRAIN) from error
    name = trained.get("backbone", notes["backbone"])  # a workspace knows where a folder of weights is
    embedder = Embedder(replace(settings, backbone=name, device=device), progress, notes["revision"])
    backbone = embedder.backbone
    model: FrozenModel | FinetuneModel
    if settings.finetune:
        model = FinetuneModel(backbone.weights, len(categories), settings, backbone.device)
        model.load_tensors(parts["model"])
    elif backbone.weights.revision == notes["revision"]:
        model = FrozenModel.from_tensors(backbone, parts, settings)
    else:
        raise NotReadyError(_RETRAIN)
    outliers = OutlierDetector(**{name: tensor.numpy() for name, tensor in parts["familiarity"].items()})
    return Classifier([renamed.get(name, name) for name in categories], model, outliers, embedder)


def _prepare(image: ImageInput, size: tuple[int, int]) -> np.ndarray | Rejected:
    try:
        return squashed(image if isinstance(image, bytes | Image.Image) else Path(image), size)
    except Rejected as failure:
        return failure
