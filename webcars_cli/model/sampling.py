"""Random grouping: each training instance is K images of one category, drawn afresh."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class TrainingData:
    """What a model draws its groups from: labels, sampling weights and pools of negatives, by image row."""

    n_classes: int
    labels: np.ndarray
    weights: np.ndarray  # how often each is drawn as an example of its label; may be zero
    negatives: list[np.ndarray]  # each pool is drawn from equally, so that a large one does not drown a small one
    teacher: np.ndarray | None = None  # another model's probabilities (images, categories), for a student


class GroupSampler:
    """Categories are drawn uniformly, and images within one in proportion to `weights`."""

    def __init__(self, labels: np.ndarray, weights: np.ndarray) -> None:
        usable = np.flatnonzero(weights > 0)
        self._images = usable[np.argsort(labels[usable], kind="stable")]
        self._categories, self._starts = np.unique(labels[self._images], return_index=True)
        self._ends = np.append(self._starts[1:], len(usable))
        self._cumulative = np.concatenate([[0], np.cumsum(weights[self._images], dtype=np.float64)])

    def draw(self, groups: int, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return image indices (groups, size), and each group's label."""
        chosen = rng.integers(len(self._categories), size=groups)
        starts, ends = self._starts[chosen, None], self._ends[chosen, None]
        points = rng.uniform(self._cumulative[starts], self._cumulative[ends], (groups, size))
        places = np.clip(np.searchsorted(self._cumulative, points) - 1, starts, ends - 1)
        return self._images[places], self._categories[chosen]
