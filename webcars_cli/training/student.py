"""Teaching a small model, by the clean set's labels and the classifier's probabilities."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..classify import Classifier
from ..errors import InputError, NotReadyError
from ..model.finetune_model import StudentModel
from ..model.sampling import TrainingData
from ..model.weights import Weights, find_weights
from ..parallel import in_blocks
from ..progress import Progress
from ..ranking.blocks import softmax
from ..ranking.labels import Labels
from ..ranking.outlier_fitting import MAX_SPREADS, fit_outlier_detector
from ..ranking.outliers import OutlierDetector
from ..records import Epoch
from ..settings import TrainSettings
from ..store import candidates, gallery, manifest
from ..store.workspace import Workspace
from .finetune import Finetuner

_LEAST_STEPS = 8  # in an epoch, however few the images
_TAUGHT_TOGETHER = 50_000


@dataclass(frozen=True)
class Student:
    model: StudentModel
    weights: Weights  # that it started from
    categories: list[str]
    outliers: OutlierDetector
    pictures: int
    history: list[Epoch]


def _find_student(name: str, progress: Progress) -> Weights:
    if not (weights := find_weights(name, progress)).is_timm:
        raise InputError(f"'{name}' is not a timm model. Try resnet18, or mobilenetv3_large_100.")
    return weights


def train_student(
    workspace: Workspace, teacher: Classifier, settings: TrainSettings, unseen: Collection[str], progress: Progress
) -> Student:
    """Train on the kept training images, less those `unseen`. The checkpoint stays until `remove_scratch`."""
    weights = _find_student(settings.backbone, progress)
    db, has_train = workspace.db, bool(candidates.taught_categories(workspace.db))
    left_out = {gallery.copy_group(db, sha256) for sha256 in unseen}
    kept = [
        one for one in manifest.kept_copy_groups(db) if not (one.held_in and has_train) and one.sha256 not in left_out
    ]
    names = sorted({group.category for group in kept})
    if len(names) < 2:
        raise InputError("A student needs kept training pictures of two categories or more.")
    if unknown := set(names) - set(teacher.categories):
        raise NotReadyError(f"The classifier does not know '{min(unknown)}'. Run `webcars train` first.")
    files, columns = [group.file for group in kept], [teacher.categories.index(name) for name in names]
    outputs = (teacher.outputs_of_stored(workspace.root, block) for block in in_blocks(files, _TAUGHT_TOGETHER))
    taught = np.concatenate([softmax(block.logits[:, columns]).astype(np.float16) for block in outputs])
    labelled = Labels(np.searchsorted(names, [group.category for group in kept]), np.arange(len(kept)))
    data = TrainingData(len(names), labelled.labels, np.ones(len(kept)), [], taught)
    settings = replace(settings, passes=max(1, math.ceil(_LEAST_STEPS * settings.step_groups / len(kept))))
    finetuner = Finetuner(workspace.root, files, weights, progress, StudentModel)
    run = finetuner.fit(data, settings)
    assert isinstance(run.model, StudentModel)
    # It has learnt these very images, so new ones lie further out than they do.
    predict = partial(finetuner.predict, run.model)
    outliers = fit_outlier_detector(predict, labelled, data.weights, detects=False, least_spreads=MAX_SPREADS)
    return Student(run.model, weights, names, outliers, len(kept), run.history)
