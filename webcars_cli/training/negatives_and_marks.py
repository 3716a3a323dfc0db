"""What each image may teach: by the user's marks, its exclusion, and whether it was mined as a negative."""

from dataclasses import dataclass, replace

import numpy as np

from ..choices import Method
from ..model.sampling import TrainingData
from ..ranking.labels import Labels
from ..ranking.posterior import Posterior

CLEARLY_JUNK = 0.1  # the score, here and in any other category, below which an image is a negative
LEAST_NEGATIVES = 5  # with fewer, some fold's detector would have next to none


@dataclass(frozen=True)
class Supervision:
    trainable: np.ndarray  # not if it is in a reference or the test set
    held_out: np.ndarray  # in the val or test split, so the classifier never sees it
    is_flawed: np.ndarray  # blurry, dark or the like, which makes it look odd whatever it shows
    marks: np.ndarray  # by the user: 1 for good, 0 for bad, and NaN for none
    mark_weights: np.ndarray
    moved_to: np.ndarray  # a label, or -1
    is_example: np.ndarray  # of what the user wants
    mined: np.ndarray  # whether it serves as a negative
    given_negatives: np.ndarray  # the rows of the user's own, which follow the labelled images
    regularise: bool = False

    @classmethod
    def unmarked(cls, count: int) -> "Supervision":
        none = np.zeros(count, bool)
        marks = np.full(count, np.nan), np.ones(count), np.full(count, -1)
        return cls(~none, none.copy(), none.copy(), *marks, none.copy(), none.copy(), np.arange(0))

    @property
    def typical(self) -> np.ndarray:
        """Return which images may shape the idea of what their category looks like."""
        return self.trainable & (self.marks != 0)

    @property
    def counted(self) -> np.ndarray:
        """Return which images count in the statistics of the whole."""
        return (self.trainable | ~self.held_out) & ~self.is_flawed

    def training_data(self, labelled: Labels, weights: np.ndarray, allowed: np.ndarray | bool = True) -> TrainingData:
        """Return what a model draws from. Marks outrank `weights`, and a moved image teaches its new category."""
        allowed, moved = allowed & self.trainable, self.moved_to >= 0
        negatives = [np.flatnonzero(self.mined & allowed), self.given_negatives] if self.regularise else []
        drawn = np.where(np.isnan(self.marks), weights + 0.01, self.marks + moved) * (allowed & ~self.mined)
        return TrainingData(labelled.n_classes, np.where(moved, self.moved_to, labelled.labels), drawn, negatives)


def mine_negatives(scores: np.ndarray, posterior: Posterior) -> np.ndarray:
    """Return which images are of no category."""
    return (scores < CLEARLY_JUNK) & (posterior.score_in_best_other < CLEARLY_JUNK)


def with_negatives(
    known: Supervision, scores: np.ndarray, posterior: Posterior, given: np.ndarray, method: Method
) -> Supervision:
    """Return `known` with the negative class filled in, from the crawl and from the rows `given`."""
    # A dropped image that seems to show another category would be a false negative.
    negative = mine_negatives(scores, posterior) | (known.marks == 0) & (posterior.score_in_best_other < 0.5)
    mined = negative & known.trainable & (known.marks != 1) & (known.moved_to < 0)
    enough = int(mined.sum()) + len(given) >= LEAST_NEGATIVES
    return replace(known, mined=mined, given_negatives=given, regularise=method.regularises and enough)
