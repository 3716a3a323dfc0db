"""Pictures under their categories, and the averages by category that scoring is built from."""

from functools import cached_property

import numpy as np
from scipy import sparse


def rows_by_label(labels: np.ndarray) -> dict[int, np.ndarray]:
    """The rows of each label that occurs, both in rising order."""
    order = np.argsort(labels, kind="stable")
    present, starts = np.unique(labels[order], return_index=True)
    return dict(zip(present.tolist(), np.split(order, starts[1:]), strict=True))


class Labelled:
    """`labels` run from 0 and leave no category empty. One photo may stand under several."""

    def __init__(self, labels: np.ndarray, copy_groups: np.ndarray) -> None:
        self.labels = labels
        self.copy_groups = np.unique(copy_groups, return_inverse=True)[1]
        self.sizes = np.bincount(labels)
        self.categories = len(self.sizes)
        self.rows = np.arange(len(labels))

    @cached_property
    def members(self) -> list[np.ndarray]:
        return list(rows_by_label(self.labels).values())

    def own(self, values: np.ndarray) -> np.ndarray:
        """From a matrix of pictures by categories, each picture's value under its own."""
        return values[self.rows, self.labels]

    def sums(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weighted sum of each category's rows."""
        return self._membership(weights).T @ values

    def medians(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The weighted median of each category's values."""
        order = np.lexsort((values, self.labels))
        cumulative = np.cumsum(weights[order], dtype=np.float64)
        ends = cumulative[np.cumsum(self.sizes) - 1]
        return values[order[np.searchsorted(cumulative, ends - np.diff(ends, prepend=0) / 2)]]

    def closeness(self, vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The cosine of each unit vector to each category's weighted mean, with its own photo left out."""
        totals = self.sums(vectors, weights)
        squares = np.square(totals).sum(axis=1)
        cosines = vectors @ totals.T
        photos = sparse.csr_array((np.ones(len(self.rows), np.float32), (self.rows, self.copy_groups)))
        own = (photos @ (photos.T @ self._membership(weights))).tocoo()
        dots, share = cosines[own.row, own.col], own.data
        cosines /= np.sqrt(squares) + 1e-9
        lengths = np.sqrt((squares[own.col] - 2 * share * dots + share**2).clip(min=1e-9))
        # A category of one picture has nothing left to be close to.
        cosines[own.row, own.col] = ((dots - share) / lengths).clip(-1, 1) * (self.sizes[own.col] > 1)
        return cosines

    def _membership(self, weights: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((weights.astype(np.float32), (self.rows, self.labels)))
