"""What answers are learnt from: a short row for each image, made by `train` so that `rerank` needs no torch."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from scipy.special import logit

from ...disk import atomic_path
from ..blocks import as_float32, map_blocks
from ..fitted import LearnerPrior
from ..mixture import BELONGS, OTHER_CLASS
from ..posterior import Posterior

RESIDUAL_SIZE = 256
CATEGORY_SIZE = 64
SURE = 8.0  # logits
MISFILING_DAMPS = 0.9  # a wrong label is no kind of picture, so where that is the noise, looks say this much less
_SIGNALS = (
    "probe",
    "stand_out",
    "relative_stand_out",
    "margin",
    "distance_z",
    "name_gap",
    "centroid_gap",
    "other_class_odds",
)
_SAMPLE = 50_000


@dataclass(frozen=True)
class AnswerFeatures:
    rows: np.ndarray  # (images, features), scaled so that each weight's prior is a standard normal
    prior: np.ndarray  # the log odds that each image belongs, before any answers
    trust: np.ndarray  # a scalar: spreads of the learner's latent value for each of those logits
    examples: np.ndarray  # the rows of the user's examples
    components: np.ndarray  # (dimensions, features): from an embedding to the last block of a row
    lengths: np.ndarray  # that undo that block's scaling

    @property
    def directions(self) -> np.ndarray:
        """Return the block that says how each image departs from its category."""
        return self.rows[:, -self.components.shape[1] :]

    def matches(self, vectors: np.ndarray) -> np.ndarray:
        """Return how much better each image fits each text embedding than its category's mean image does."""
        return self._along(vectors @ self.components) * self.lengths[:, None]

    def likeness(self, row: int) -> np.ndarray:
        return self._along(as_float32(self.directions[[row]]))[:, 0]

    def _along(self, axes: np.ndarray) -> np.ndarray:
        return np.concatenate(list(map_blocks(lambda rows: as_float32(self.directions[rows]) @ axes.T, len(self.rows))))

    def save(self, path: Path) -> None:
        with atomic_path(path) as partial:
            partial.write_bytes(save(vars(self)))

    @classmethod
    def load(cls, path: Path) -> "AnswerFeatures | None":
        """Return the features in a file, or None if it is gone or damaged."""
        try:
            return cls(**load_file(path))
        except (OSError, SafetensorError):
            return None


def answer_features(
    posterior: Posterior, scores: np.ndarray, is_example: np.ndarray, variances: LearnerPrior
) -> AnswerFeatures:
    """Return four blocks: a constant that moves the cut, the signals, the category, and the image less its category."""
    labelled, prior = posterior.inputs.labelled, logit(scores.clip(1e-15, 1 - 1e-15))
    signals = np.stack([prior.clip(-SURE, SURE), *(getattr(posterior.source.signals, n) for n in _SIGNALS)], axis=1)
    signals = (signals - signals.mean(axis=0)) / (signals.std(axis=0) + 0.1)
    totals = posterior.responsibilities.sum(axis=0)
    damping = 1 - MISFILING_DAMPS * totals[OTHER_CLASS] / (len(scores) - totals[BELONGS] + 1e-9)
    components, residuals = _residuals(posterior)
    lengths = (np.linalg.norm(residuals, axis=1) + 1e-3) / np.float32(damping * np.sqrt(variances.residual))
    parts = (
        np.full((len(scores), 1), np.sqrt(variances.offset)),
        signals * np.sqrt(variances.signals / signals.shape[1]),
        _category_codes(labelled.n_classes)[labelled.labels] * np.float32(damping * np.sqrt(variances.category)),
        residuals / lengths[:, None],
    )
    rows = np.concatenate(parts, axis=1, dtype=np.float16)
    return AnswerFeatures(rows, prior, np.array(variances.trust), np.flatnonzero(is_example), components, lengths)


def _category_codes(count: int) -> np.ndarray:
    """Return a unit vector for each category: one-hot, or if there are many, random and so nearly orthogonal."""
    if count <= CATEGORY_SIZE:
        return np.eye(count, dtype=np.float32)
    return np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (count, CATEGORY_SIZE)) / np.float32(
        CATEGORY_SIZE**0.5
    )


def _residuals(posterior: Posterior) -> tuple[np.ndarray, np.ndarray]:
    """Return principal components, and in them each image less its category: a dashboard is then one thing in all."""
    pooled, labelled = posterior.inputs.pooled, posterior.inputs.labelled
    centres = labelled.means(pooled, posterior.source.weights)

    def residuals(rows: slice) -> np.ndarray:
        return as_float32(pooled[rows]) - centres[labelled.labels[rows]]

    sample = residuals(slice(None, None, len(pooled) // _SAMPLE + 1))
    components = np.ascontiguousarray(np.linalg.eigh(sample.T @ sample)[1][:, -RESIDUAL_SIZE:])
    return components, np.concatenate(list(map_blocks(lambda rows: residuals(rows) @ components, len(pooled))))
