"""Arrays with a row for each image are kept in half precision, and worked on a block at a time."""

from collections.abc import Callable, Iterator

import numpy as np

from ..parallel import THREADS, map_ahead

_BLOCK = 2048


def blocks(count: int) -> list[slice]:
    return [slice(start, start + _BLOCK) for start in range(0, count, _BLOCK)]


def map_blocks[R](work: Callable[[slice], R], count: int) -> Iterator[R]:
    """Yield `work(rows)` for each block, from a thread on each core."""
    return map_ahead(work, blocks(count), 2 * THREADS) if count > _BLOCK else map(work, blocks(count))


def as_float32(rows: np.ndarray) -> np.ndarray:
    return rows.astype(np.float32) if rows.dtype == np.float16 else rows


def paired_dots(vectors: np.ndarray, others: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Return the product of each vector with the one row of `others` that `chosen` names for it."""
    dots = map_blocks(lambda rows: np.vecdot(as_float32(vectors[rows]), others[chosen[rows]]), len(vectors))
    return np.concatenate(list(dots))


def take_per_row(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return one value from each row."""
    return matrix[np.arange(len(columns)), columns]


def log_sum_exp(matrix: np.ndarray) -> np.ndarray:
    """Return each row's soft maximum. scipy's takes several times as long."""
    highest = matrix.max(axis=1)
    return highest + np.log(np.exp(matrix - highest[:, None]).sum(axis=1))


def softmax(logits: np.ndarray) -> np.ndarray:
    """Return each row's probabilities, without scipy, which `predict` would wait for."""
    logits = as_float32(logits)
    return np.exp(logits - log_sum_exp(logits)[:, None])
