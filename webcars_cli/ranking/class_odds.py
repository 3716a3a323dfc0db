"""Fusing class scores from centroids, zero-shot names and the head into odds against each image's label."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from .blocks import map_blocks, take_per_row
from .labels import Labels

ClassScores = Callable[[slice], np.ndarray]  # a matrix of those images by categories

_SAMPLE_CELLS = 10_000_000


@dataclass(frozen=True)
class ClassOdds:
    inverse_temperatures: dict[str, float]
    best_other: np.ndarray
    against_own: np.ndarray  # log odds of another category, taken at random, against the image's own
    against_best_other: np.ndarray


def sample_rows(labelled: Labels) -> slice:
    """Return a slice with enough images for an average over a matrix of images by categories."""
    return slice(None, None, len(labelled.rows) * labelled.n_classes // _SAMPLE_CELLS + 1)


def fuse_class_scores(labelled: Labels, sources: Mapping[str, ClassScores], weights: np.ndarray) -> ClassOdds:
    """Add up the class scores, each counted as far as it has proved right."""
    labels, sample = labelled.labels, sample_rows(labelled)
    if labelled.n_classes == 1:
        return ClassOdds(dict.fromkeys(sources, 0.0), labels, np.zeros(len(labels)), np.zeros(len(labels)))
    factors = {
        name: _inverse_temperature(source(sample), labels[sample], weights[sample]) for name, source in sources.items()
    }

    def fused(rows: slice) -> np.ndarray:
        return np.add.reduce([factors[name] * source(rows) for name, source in sources.items()])

    # Measured again, because they see much the same thing and their odds do not add up.
    overall = _inverse_temperature(fused(sample), labels[sample], weights[sample])
    standings = map_blocks(lambda rows: _odds_against(overall * fused(rows), labels[rows]), len(labels))
    return ClassOdds(factors, *map(np.concatenate, zip(*standings, strict=True)))


def _odds_against(logits: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows, chance = np.arange(len(labels)), np.log(logits.shape[1] - 1)
    own = logits[rows, labels]
    logits[rows, labels] = -np.inf
    best_other = logits.argmax(axis=1)
    best = logits[rows, best_other]
    logits[rows, best_other] = -np.inf
    with np.errstate(divide="ignore"):
        rest = best + np.log(np.exp(logits - best[:, None]).sum(axis=1))
    return best_other, np.logaddexp(rest, best) - own - chance, np.logaddexp(rest, own) - best - chance


def _inverse_temperature(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """Return the factor that turns class scores into log odds, were they Gaussian. Zero if they say nothing."""
    others = scores.shape[1] - 1
    own = take_per_row(scores, labels).astype(np.float64)
    others_mean = (scores.sum(axis=1) - own) / others
    others_variance = (np.vecdot(scores, scores) - own**2) / others - others_mean**2
    lead = np.average(own - others_mean, weights=weights)
    variance = np.average((own - others_mean - lead) ** 2 + others_variance.clip(min=0), weights=weights)
    return float(max(2 * lead / (variance + 1e-9), 0))
