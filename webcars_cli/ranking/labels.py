"""Images under their categories, and the averages by category that scoring is built from."""

from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from .blocks import as_float32, blocks, paired_dots

MEDIAN_TO_SPREAD = 1.48  # a Gaussian's standard deviation over its median absolute deviation


def rows_by_label(labels: np.ndarray) -> dict[int, np.ndarray]:
    """Return the rows of each label that occurs, both in rising order."""
    order = np.argsort(labels, kind="stable")
    present, starts = np.unique(labels[order], return_index=True)
    return dict(zip(present.tolist(), np.split(order, starts[1:]), strict=True))


def lower_spread(centred: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each column's deviation, measured below zero only, so that outliers above do not widen it."""
    below = np.minimum(centred, 0)
    return np.sqrt(weights @ below**2 / (weights @ (below < 0) + 1e-9))


class Labels:
    """Each image's category and copy group. `labels` run from 0 and leave no category empty."""

    def __init__(self, labels: np.ndarray, copy_groups: np.ndarray) -> None:
        self.labels = labels
        self.copy_groups = np.unique(copy_groups, return_inverse=True)[1]
        self.sizes = np.bincount(labels)
        self.n_classes = len(self.sizes)
        self.rows = np.arange(len(labels))

    @cached_property
    def members(self) -> list[np.ndarray]:
        return list(rows_by_label(self.labels).values())

    @cached_property
    def _members_matrix(self) -> sparse.csr_array:
        return sparse.csr_array((np.ones(len(self.rows)), (self.labels, self.rows)))

    def sums(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the weighted sum of each category's rows."""
        membership = self.membership(weights)
        return reduce(np.add, (membership[rows].T @ as_float32(values[rows]) for rows in blocks(len(values))))

    def totals(self, values: np.ndarray) -> np.ndarray:
        return self._members_matrix @ values

    def means(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return the weighted mean of each category's rows."""
        return self.sums(values, weights) / self.totals(weights).astype(np.float32)[:, None]

    def medians(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self.quantiles(values, weights, 0.5)

    def quantiles(self, values: np.ndarray, weights: np.ndarray, share: float) -> np.ndarray:
        """Return the weighted quantile of each category's values."""
        order = np.lexsort((values, self.labels))
        cumulative = np.cumsum(weights[order], dtype=np.float64)
        ends = cumulative[np.cumsum(self.sizes) - 1]
        return values[order[np.searchsorted(cumulative, ends - np.diff(ends, prepend=0) * (1 - share))]]

    def spread(self, values: np.ndarray, weights: np.ndarray) -> float:
        """Return a robust deviation from the category's median: the scaled median absolute deviation."""
        deviations = np.abs(values - self.medians(values, weights)[self.labels])
        return MEDIAN_TO_SPREAD * float(np.quantile(deviations, 0.5, weights=weights, method="inverted_cdf"))

    def membership(self, weights: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((weights.astype(np.float32), (self.rows, self.labels)))


class CentroidSimilarity:
    """The cosine of each unit vector to each category's weighted centroid, leaving out its own copy group."""

    def __init__(self, labelled: Labels, vectors: np.ndarray, weights: np.ndarray) -> None:
        self._labelled, self._vectors = labelled, vectors
        self.totals = labelled.sums(vectors, weights)
        self._squares = np.square(self.totals).sum(axis=1)
        groups = sparse.csr_array((np.ones(len(vectors), np.float32), (labelled.rows, labelled.copy_groups)))
        self._shares = groups @ (groups.T @ labelled.membership(weights))  # each image's copy group, in each total

    def to(self, classes: np.ndarray) -> np.ndarray:
        """Return each image's similarity to the one category that `classes` names for it."""
        shares = self._shares[self._labelled.rows, classes]
        return self._cosines(paired_dots(self._vectors, self.totals, classes), shares, classes)

    def to_all(self, rows: slice) -> np.ndarray:
        dots = as_float32(self._vectors[rows]) @ self.totals.T
        own = self._shares[rows].tocoo()
        left_out = self._cosines(dots[own.row, own.col], own.data, own.col)
        dots /= np.sqrt(self._squares) + 1e-9
        dots[own.row, own.col] = left_out
        return dots

    def _cosines(self, dots: np.ndarray, shares: np.ndarray, categories: np.ndarray) -> np.ndarray:
        lengths = np.sqrt((self._squares[categories] - 2 * shares * dots + shares**2).clip(min=1e-9))
        # A category of one image has nothing left to be close to.
        return ((dots - shares) / lengths).clip(-1, 1) * ((self._labelled.sizes[categories] > 1) | (shares == 0))


def assign_folds(labels: np.ndarray, copy_groups: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Return a fold for each image. Categories are spread evenly, and a group of copies is never split."""
    _, first, group_of = np.unique(copy_groups, return_index=True, return_inverse=True)
    dealt = np.lexsort((rng.random(len(first)), labels[first]))
    fold_of_group = np.empty(len(first), dtype=np.int64)
    fold_of_group[dealt] = np.arange(len(first)) % folds
    return fold_of_group[group_of]
