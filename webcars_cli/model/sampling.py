"""Random grouping: each training instance is K pictures of one category, drawn afresh."""

import numpy as np


class GroupSampler:
    """Categories are drawn uniformly, and pictures within one in proportion to `weights`."""

    def __init__(self, labels: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> None:
        usable = np.flatnonzero(weights > 0)
        self._pictures = usable[np.argsort(labels[usable], kind="stable")]
        self._categories, self._starts = np.unique(labels[self._pictures], return_index=True)
        self._ends = np.append(self._starts[1:], len(usable))
        self._cumulative = np.concatenate([[0], np.cumsum(weights[self._pictures], dtype=np.float64)])
        self._rng = rng

    def draw(self, groups: int, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Picture indices (groups, size), and each group's label."""
        chosen = self._rng.integers(len(self._categories), size=groups)
        starts, ends = self._starts[chosen, None], self._ends[chosen, None]
        points = self._rng.uniform(self._cumulative[starts], self._cumulative[ends], (groups, size))
        places = np.clip(np.searchsorted(self._cumulative, points) - 1, starts, ends - 1)
        return self._pictures[places], self._categories[chosen]
