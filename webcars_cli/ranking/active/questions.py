"""Choosing questions by expected error reduction: the answer that should put most other verdicts right."""

import numpy as np
from scipy.special import logit, ndtr

from .learner import Learner, normal_density

SAMPLE = 3000  # images that stand for a large crawl
_WATCHED = 600  # of those, the nearest to the cut, whose verdicts an answer could change
_CANDIDATES = 150  # and the nearest of all, which are weighed as questions
_WEIGHED = 40  # questions at once: beyond these, the nearest to the cut follow


def choose_questions(learner: Learner, open_rows: np.ndarray, count: int, threshold: float) -> np.ndarray:
    """Return up to `count` of `open_rows`, the most useful first. Each allows for what the earlier will teach."""
    cut = learner.features.trust * logit(np.clip(threshold, 0.01, 0.99))
    nearest = open_rows[np.argsort(np.abs(learner.belief(open_rows).z - cut), kind="stable")]
    belief = learner.belief(nearest[:_WATCHED])
    size = min(_CANDIDATES, len(nearest))
    covariances = belief.features[:size] @ belief.features.T - belief.explained[:size] @ belief.explained.T
    variances = belief.variances
    means = (belief.means - cut * np.sqrt(1 + variances)).astype(np.float32)
    z = (means / np.sqrt(1 + variances))[:size].clip(-4, 4)
    chance, density = ndtr(z), normal_density(z).astype(np.float32)
    chosen: list[int] = []
    for _ in range(min(count, size, _WEIGHED)):
        spreads = np.sqrt(1 + variances[:size])
        gains = np.minimum(chance, 1 - chance)  # its own verdict is put right too
        for sign, likelihood in ((1, chance), (-1, 1 - chance)):
            ratios = density / likelihood
            new_means = means + covariances * (sign * ratios / spreads)[:, None]
            new_variances = variances - covariances**2 * (ratios * (sign * z + ratios) / spreads**2)[:, None]
            gains -= likelihood * _chance_wrong(new_means, new_variances).sum(axis=1)
        gains[chosen] = -np.inf
        chosen.append(best := int(gains.argmax()))
        information = (density**2 / (chance * (1 - chance)) / spreads**2)[best]
        variances = (variances - covariances[best] ** 2 * information).clip(min=0)
        covariances = covariances - np.outer(covariances[best, :size], covariances[best]) * information
    return np.concatenate([nearest[chosen], np.delete(nearest, chosen)])[:count]


def _chance_wrong(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    return ndtr(-np.abs(means) / np.sqrt(1 + variances.clip(min=0)))
