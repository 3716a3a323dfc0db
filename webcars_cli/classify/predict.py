"""Classifying files and folders with the trained model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..progress import SILENT, Progress
from ..readers.local import walk_images
from ..store.workspace import Location, as_paths, workspace_root
from .classifier import Guess, read_classifier

_FEW = 64  # pictures: a CPU has finished so many before torch has loaded and found a GPU


@dataclass(frozen=True)
class Classified:
    path: Path
    category: str | None  # None for "none of these", or with an error
    top: list[Guess]
    error: str | None


@dataclass(frozen=True)
class Predictions:
    pictures: list[Classified]


def predict(
    workspace: Location,
    paths: Location | Iterable[Location],
    *,
    top: int = 3,
    device: str = "auto",
    progress: Progress = SILENT,
) -> Predictions:
    """Return the `top` likeliest categories of each file, and of each image under each folder."""
    files = list(_files(as_paths(paths), workspace_root(workspace)))
    saved, on_cpu = read_classifier(workspace, progress), device.lower() == "cpu"
    quick = saved.load_without_torch(progress) if on_cpu or (device.lower() == "auto" and len(files) <= _FEW) else None
    found = (quick or saved.load(device, progress)).predict_many(files, top)
    shown = progress.track(found, "Classifying", len(files))
    images = [Classified(path, **vars(prediction)) for path, prediction in zip(files, shown, strict=True)]
    if images and all(image.error for image in images):
        raise InputError(f"No picture could be read. {files[0]}: {images[0].error}.")
    return Predictions(images)


def _files(paths: list[Path], workspace: Path) -> Iterator[Path]:
    for path in paths:
        if not (found := [path] if path.is_file() else list(walk_images(path, skip=workspace))):
            raise InputError(f"There is no picture at {path}.")
        yield from found
