"""Splitting pictures so that each is scored by a head that never saw it or a copy of it."""

import numpy as np


def assign_folds(labels: np.ndarray, copy_groups: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each picture. Categories are spread evenly, and a group of copies is never split."""
    _, first, group_of = np.unique(copy_groups, return_index=True, return_inverse=True)
    dealt = np.lexsort((rng.random(len(first)), labels[first]))
    fold_of_group = np.empty(len(first), dtype=np.int64)
    fold_of_group[dealt] = np.arange(len(first)) % folds
    return fold_of_group[group_of]
