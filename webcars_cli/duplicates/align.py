"""Lucas-Kanade alignment of pairs of frames, and whether their fine detail then agrees."""

import numpy as np

from ..imaging.fingerprint import SIDE

_COARSE_TO_FINE = (8, 12, 12, 20, 20)  # samples along a side, at each step
_COMPARED = 48
_MOST_ZOOM = 1.5
_LEAST_OVERLAP = 0.45  # of either image
_PIXELS = ((np.arange(SIDE) + 0.5) / SIDE - 0.5).astype(np.float32)


def agreement(frames: np.ndarray, others: np.ndarray, zooms: np.ndarray) -> np.ndarray:
    """Return each pair's correlation of detail once aligned, from 0 to 1.

    `zooms` is a first guess at the share of the other frame's side that the whole of the first one shows.
    """
    frames, others = frames.astype(np.float32), others.astype(np.float32)
    # A point p of the first frame lies at scale * p + shift in the other, on each axis.
    scales, shifts = np.repeat(zooms[:, None], 2, axis=1).astype(np.float32), np.zeros((len(zooms), 2), np.float32)
    for samples in _COARSE_TO_FINE:
        step = _alignment_step(*_overlaid(frames, others, scales, shifts, samples))
        shifts = (shifts + scales * step[:, 2:]).clip(-0.4, 0.4)
        scales = (scales * (1 + step[:, :2])).clip(1 / _MOST_ZOOM, _MOST_ZOOM)
    one, other, shared = _overlaid(frames, others, scales, shifts, _COMPARED)
    overlap = shared.mean(axis=(1, 2)) * np.minimum(scales.prod(axis=1), 1)
    return _detail_correlation(one, other, shared) * (overlap >= _LEAST_OVERLAP)


def _overlaid(
    frames: np.ndarray, others: np.ndarray, scales: np.ndarray, shifts: np.ndarray, samples: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return both frames on the first one's grid, equally blurred, and where that grid is inside the other."""
    points = grid(samples)
    blur = np.float32(max(0.55 / samples, 0.9 / SIDE))
    own = sampler(points, blur)
    places = scales[..., None] * points + shifts[..., None]
    moved = sampler(places, blur * scales[..., None, None])
    inside = np.abs(places) < 0.5 - blur / 2
    shared = (inside[:, 0, :, None] & inside[:, 1, None, :]).astype(np.float32)
    return own @ frames @ own.T, moved[:, 0] @ others @ moved[:, 1].mT, shared


def grid(samples: int) -> np.ndarray:
    return (np.arange(samples, dtype=np.float32) + 0.5) / samples - 0.5


def sampler(places: np.ndarray, blur: np.ndarray | np.float32) -> np.ndarray:
    weights = np.exp(-0.5 * np.square((places[..., None] - _PIXELS) / blur).clip(max=60))
    return weights / weights.sum(axis=-1, keepdims=True)


def _alignment_step(one: np.ndarray, other: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Return a Gauss-Newton step in the two scales and shifts, allowing for brightness and contrast."""
    samples = one.shape[1]
    points = grid(samples)
    down, across = (samples * slope for slope in np.gradient((one + other) / 2, axis=(1, 2)))
    level = other - other.mean(axis=(1, 2), keepdims=True)
    columns = np.stack([down * points[:, None], across * points, down, across, level, np.ones_like(one)], axis=1)
    errors = one - other
    errors -= (errors * shared).sum(axis=(1, 2), keepdims=True) / (shared.sum(axis=(1, 2), keepdims=True) + 1)
    usual = (np.abs(errors) * shared).mean(axis=(1, 2), keepdims=True) + 1
    weights = shared / (1 + np.square(errors / (3 * usual)))  # so that a watermark pulls little
    weighted = (columns * weights[:, None]).reshape(len(one), 6, -1)
    normal = weighted @ columns.reshape(len(one), 6, -1).mT + np.eye(6, dtype=np.float32)
    step = np.linalg.solve(normal, weighted @ (one - other).reshape(len(one), -1, 1))
    return step[:, :4, 0].clip(-0.12, 0.12)


def _detail_correlation(one: np.ndarray, other: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Return the correlation over the overlap, less the corner that agrees least, which may hold a watermark."""
    inside = shared[:, 2:, 2:] * shared[:, :-2, :-2]
    one, other = _detail(one) * inside, _detail(other) * inside
    place = np.linspace(0, 1, inside.shape[1])
    ends = np.stack([place < 0.25, place > 0.75]), np.stack([place < 0.4, place > 0.6])
    corners = ends[0][:, None, :, None] & ends[1][None, :, None, :]
    counted = (~corners).reshape(4, -1).astype(np.float32).T
    both, first, second = (
        (a * b).reshape(len(one), -1) @ counted for a, b in ((one, other), (one, one), (other, other))
    )
    return (both / (np.sqrt(first * second) + 1)).max(axis=1)


def _detail(frames: np.ndarray) -> np.ndarray:
    """Return the Laplacian, squashed so that a strong outline does not outvote the rest."""
    around = frames[:, :-2, 1:-1] + frames[:, 2:, 1:-1] + frames[:, 1:-1, :-2] + frames[:, 1:-1, 2:]
    detail = 4 * frames[:, 1:-1, 1:-1] - around
    return 10 * detail / (np.abs(detail) + 10)
