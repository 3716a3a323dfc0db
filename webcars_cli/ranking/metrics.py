"""Average precision."""

import numpy as np

from .labels import rows_by_label


def average_precision(good: np.ndarray, scores: np.ndarray) -> float:
    """Return the mean, over the good items, of the precision among all items that score at least as high.

    Ties therefore share one precision, and the input's order does not matter.
    """
    at_least = len(scores) - np.searchsorted(np.sort(scores), scores[good])
    good_at_least = good.sum() - np.searchsorted(np.sort(scores[good]), scores[good])
    return float(np.mean(good_at_least / at_least))


def precision_by_category(labels: np.ndarray, good: np.ndarray, scores: np.ndarray) -> dict[int, float]:
    """Return the average precision of each category that has good and bad items, all with scores."""
    return {
        category: average_precision(good[rows], scores[rows])
        for category, rows in rows_by_label(labels).items()
        if 0 < good[rows].sum() < len(rows) and not np.isnan(scores[rows]).any()
    }
