"""Kinds of picture that run across the categories: clusters, each named by the phrase that fits it best."""

from collections import Counter

import numpy as np

from .blocks import as_float32, map_blocks

MOST_KINDS = 32
LEAST_MEAN_SIZE = 25  # images
CLEAR_LOOK = 1.0  # spreads by which a description must stand out in a cluster to name it
_SAMPLE = 20_000
_STEPS = 12


def cluster(directions: np.ndarray) -> np.ndarray:
    """Return each image's cluster, by spherical k-means from k-means++ seeds. Cluster 0 is the largest."""
    sample, rng = as_float32(directions[:: len(directions) // _SAMPLE + 1]), np.random.default_rng(0)
    sample = sample / (np.linalg.norm(sample, axis=1, keepdims=True) + 1e-9)
    centres = sample[:1]
    for _ in range(min(len(sample) // LEAST_MEAN_SIZE, MOST_KINDS - 1) or 1):
        distances = (1 - (sample @ centres.T).max(axis=1)).clip(min=1e-9).astype(float) ** 2
        centres = np.r_[centres, sample[[rng.choice(len(sample), p=distances / distances.sum())]]]
    for _ in range(_STEPS):
        totals = np.eye(len(centres), dtype=np.float32)[(sample @ centres.T).argmax(axis=1)].T @ sample
        centres = totals / (np.linalg.norm(totals, axis=1, keepdims=True) + 1e-9)
    parts = map_blocks(lambda rows: (as_float32(directions[rows]) @ centres.T).argmax(axis=1), len(directions))
    nearest = np.concatenate(list(parts))
    return np.argsort(np.argsort(-np.bincount(nearest), kind="stable"))[nearest]


def name_clusters(clusters: np.ndarray, junk_phrases: np.ndarray, looks: dict[str, np.ndarray]) -> list[str]:
    """Return a distinct name for each cluster.

    `junk_phrases` holds the phrase that describes each image, or nothing. `looks` holds plain descriptions, each
    with how far it stands out in each image.
    """
    names, uses = [], Counter[str]()
    for number in range(clusters.max() + 1):
        members = clusters == number
        described = Counter(junk_phrases[members].tolist())
        described.pop("", None)
        fits = {look: values[members].mean() for look, values in looks.items()}
        if described and 3 * described.most_common(1)[0][1] > members.sum():
            name = described.most_common(1)[0][0]
        elif max(fits.values(), default=0) > CLEAR_LOOK:
            name = max(fits, key=fits.__getitem__)
        else:
            name = "unnamed"
        uses[name] += 1
        names.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    return names
