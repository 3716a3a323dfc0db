"""One trial of the paper's protocol: plant noise, train, rank the training images, and classify the test set."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from ..embedding.embed import Embedder
from ..errors import NotReadyError
from ..model.sampling import TrainingData
from ..progress import Progress
from ..ranking.metrics import precision_by_category
from ..ranking.noise_injection import plant_noise
from ..ranking.signals import OutOfFold
from ..readers.rows import known_spelling
from ..records import Outputs
from ..settings import TrainSettings
from ..store import candidates, scores
from ..store.workspace import Workspace
from .finetune import Finetuner
from .fitting import load_training_set
from .heads import HeadTrainer
from .negatives_and_marks import LEAST_NEGATIVES


@dataclass(frozen=True)
class TrialResult:
    map: float | None
    accuracy: float | None


class TrialRunner:
    """Runs trials on one workspace. Its rows are the training images, then the negatives, then the test set."""

    def __init__(self, workspace: Workspace, settings: TrainSettings, noise: Sequence[int], progress: Progress) -> None:
        db = workspace.db
        copy_groups = [group for group in scores.training_copy_groups(db) if not (group.excluded or group.held_in)]
        categories, labels = scores.label_copy_groups(db, copy_groups)
        self._labels = np.array(labels)
        places = {category.name: place for place, category in enumerate(categories)}
        named = ((known_spelling(name, places), *file) for name, *file in candidates.stored_tests(db))
        tests = [(places[name], sha256, path) for name, sha256, path in named if name in places]
        negatives = sorted(candidates.negative_files(db).items())
        if len(categories) < 2:
            raise NotReadyError("The experiments need two categories or more. Run `webcars crawl` or `webcars import`.")
        if 0 in noise and not tests:
            raise NotReadyError("Without planted noise only accuracy can be measured. Import a test set --as test.")
        if any(noise) and len(negatives) < 2 * LEAST_NEGATIVES:
            raise NotReadyError(
                f"Planted noise needs at least {2 * LEAST_NEGATIVES} outside pictures, half of them for the "
                "regulariser. Import some --as negative, or pass --noise 0 to compare the variants on this crawl."
            )

        self._root, self._progress = workspace.root, progress
        self.embedder = Embedder(settings, progress)
        self._files = [*(copy_group.file for copy_group in copy_groups), *negatives, *(test[1:] for test in tests)]
        self._negatives = len(copy_groups) + np.arange(len(negatives))
        self._tests = len(copy_groups) + len(negatives) + np.arange(len(tests))
        self._test_labels = np.array([test[0] for test in tests])
        self._finetuner = Finetuner(self._root, self._files, self.embedder.backbone.weights, progress)
        self._heads: HeadTrainer | None = None
        if not negatives:
            seen = load_training_set(workspace, settings, self.embedder)
            known = seen.scoring.supervision
            self._negatives = np.flatnonzero(known.mined[known.trainable & ~known.held_out])

    def run(self, settings: TrainSettings, noise: int) -> TrialResult:
        rng = np.random.default_rng([settings.seed, noise])  # so that every variant meets the same noise
        # The regulariser never sees the outside images that are planted.
        outside, negatives = np.split(rng.permutation(self._negatives), [(len(self._negatives) + 1) // 2 * bool(noise)])
        planted = plant_noise(self._labels, len(outside), noise / 100, rng)
        rows = np.concatenate([np.arange(len(self._labels)), outside])[planted.indices]
        labels, weights = np.zeros(len(self._files), int), np.zeros(len(self._files))
        labels[rows], weights[rows] = planted.labels, 1
        training_data = TrainingData(int(self._labels.max()) + 1, labels, weights, [negatives])

        ranked = rows if noise else rows[:0]
        logits = self._train_and_predict(training_data, settings, rng, np.concatenate([ranked, self._tests])).logits
        mean_precision = accuracy = None
        if noise:
            class_scores = OutOfFold(logits[: len(rows)], None).probabilities(planted.labels)
            precisions = precision_by_category(planted.labels, planted.good, class_scores)
            mean_precision = fmean(precisions.values()) if precisions else None
        if len(self._tests):
            accuracy = float(np.mean(logits[len(ranked) :].argmax(axis=1) == self._test_labels))
        return TrialResult(mean_precision, accuracy)

    def _train_and_predict(
        self, training_data: TrainingData, settings: TrainSettings, rng: np.random.Generator, rows: np.ndarray
    ) -> Outputs:
        if settings.finetune:
            tuned = self._finetuner.fit(training_data, settings)
            outputs = self._finetuner.predict(tuned.model, rows)
            tuned.checkpoint.unlink()
            return outputs
        if self._heads is None:
            features = self.embedder.embed_images(self._root, self._files)
            self._heads = HeadTrainer(features, np.arange(len(self._labels)), self.embedder.backbone.device)
        return self._heads.predict(self._heads.fit(training_data, settings, rng), rows)
