"""The measurements that a score is made from. Each is near 0 for an ordinary image, and higher for noise."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .blocks import as_float32, blocks, log_sum_exp, paired_dots, softmax, take_per_row
from .class_odds import ClassOdds, ClassScores, fuse_class_scores
from .labels import CentroidSimilarity, Labels, lower_spread
from .outliers import log_distances
from .zero_shot import CLEAR_LEAD, NO_MATCH, USUAL_MARGIN, Junk, ZeroShot

ENOUGH_SIMILARITY = 0.65  # of the category's usual closeness
CLEAR_SIMILARITY = 2.0  # spreads: a usual closeness under this is partly noise, and says less
LOGITS_PER_SPREAD = 2.0  # without a text side, distance stands in for the name at this rate
FULL_WEIGHT_SIZE = 5  # images: a smaller category's own examples count for less
LEAST_DISTANCE_SPREAD = 0.2  # or near-identical images would make every small difference look huge
LEAST_LOGIT_SPREAD = 0.4  # logits, likewise
USUAL_STAND_OUT = 2.5  # spreads: of so many phrases, one stands out this far by chance
MARGINS = (-12.0, 6.0)  # logits: beyond these, the margin says nothing more
NO_RIVAL = -20.0  # the log odds of another category, where there is none
CORE_SHARE = 0.3  # of a category: the images that the first round takes to be typical
_LEAST_WEIGHT = 1e-3


class Signals(NamedTuple):
    other_class_odds: np.ndarray  # log odds of another category, taken at random, against this one
    rival_name: np.ndarray  # logits by which another category's name beats both its own and the vocabulary
    centroid_gap: np.ndarray  # how far it falls short in what sets the category apart from the others
    distance_z: np.ndarray  # spreads by which it is further than usual from the category's mean image
    name_gap: np.ndarray  # logits by which it matches the category's name less than is usual
    name_shortfall: np.ndarray  # the same, or in spreads where a spread is under one logit
    probe: np.ndarray  # how much it looks like the other images that the last round took for junk
    detector: np.ndarray  # how much less than usual the held-out attention detector responds
    stand_out: np.ndarray  # spreads by which some phrase fits it better than it fits the category
    relative_stand_out: np.ndarray  # the same, with each phrase set against the image's mean over all of them
    junk_match: np.ndarray  # spreads by which its best phrase is clearer than usual
    margin: np.ndarray  # logits by which the vocabulary beats the name
    weak_lead: np.ndarray  # the part of that margin below -CLEAR_LEAD
    templates: np.ndarray  # logits by which the templates beat the name


@dataclass(frozen=True)
class OutOfFold:
    """A classifier's outputs for each image. They are held out, unless it was fine-tuned without folds."""

    logits: np.ndarray
    responses: np.ndarray | None  # None when the regulariser was off

    def probabilities(self, classes: np.ndarray) -> np.ndarray:
        """Return the paper's score, for each image under the category in `classes`."""
        parts = (take_per_row(softmax(self.logits[b]), classes[b]) for b in blocks(len(classes)))
        return np.concatenate(list(parts))


@dataclass(frozen=True)
class SignalInputs:
    labelled: Labels
    pooled: np.ndarray
    whitened: np.ndarray  # at unit length
    lengths: np.ndarray  # that those had
    zero_shot: ZeroShot | None
    eligible: np.ndarray  # not ruled out by what the user asked for
    in_training: np.ndarray  # the others are scored, but say nothing of what is usual
    out_of_fold: OutOfFold | None = None

    @property
    def counted(self) -> np.ndarray:
        return self.eligible & self.in_training

    @property
    def junk(self) -> Junk | None:
        return self.zero_shot.junk if self.zero_shot else None


class SignalSource:
    """Computes the signals. `scores` weight each category's usual values, and `junk` is what the probe learns."""

    def __init__(self, inputs: SignalInputs, scores: np.ndarray, junk: np.ndarray | None = None) -> None:
        self._inputs, self._junk = inputs, junk
        self._labelled = labelled = inputs.labelled
        self.weights = (scores + _LEAST_WEIGHT).astype(np.float32)
        self._raw_similarity = CentroidSimilarity(labelled, inputs.pooled, self.weights)
        self.distances = log_distances(self._raw_similarity.to(labelled.labels))

    @cached_property
    def similarity(self) -> CentroidSimilarity:
        return CentroidSimilarity(self._labelled, self._inputs.whitened, self.weights)

    @cached_property
    def class_odds(self) -> ClassOdds:
        pooled, zero_shot, out_of_fold = self._inputs.pooled, self._inputs.zero_shot, self._inputs.out_of_fold
        sources: dict[str, ClassScores] = {"means": self.similarity.to_all}
        if zero_shot:
            sources["names"] = lambda rows: as_float32(pooled[rows]) @ zero_shot.name_vectors.T
        if out_of_fold:
            sources["head"] = lambda rows: as_float32(out_of_fold.logits[rows])
        return fuse_class_scores(self._labelled, sources, self.weights)

    @cached_property
    def signals(self) -> Signals:
        return self._under(self._labelled.labels, self.class_odds.against_own)

    def signals_elsewhere(self) -> Signals:
        """Return the signals that each image would have under the likeliest other category."""
        return self._under(self.class_odds.best_other, self.class_odds.against_best_other)

    def class_medians(self, values: np.ndarray) -> np.ndarray:
        """Return the weighted median in each category."""
        return self._labelled.medians(values, self.weights)

    def distance_z(self, classes: np.ndarray) -> np.ndarray:
        distances = self.distances if self._is_own(classes) else log_distances(self._raw_similarity.to(classes))
        spread = max(self._spread(self.distances), LEAST_DISTANCE_SPREAD)
        return self._size_weight(classes) * (distances - self.class_medians(self.distances)[classes]) / spread

    def departures(self, logits: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return each image's logits less the weighted mean of those in its category."""
        return logits - self._labelled.means(logits, self.weights)[classes]

    def _under(self, classes: np.ndarray, odds: np.ndarray) -> Signals:
        inputs, zero_shot = self._inputs, self._inputs.zero_shot
        found = dict.fromkeys(Signals._fields, np.zeros(len(classes), np.float32))
        found["distance_z"] = self.distance_z(classes)
        found["name_shortfall"] = LOGITS_PER_SPREAD * found["distance_z"]
        if self._labelled.n_classes > 1:
            found |= {"other_class_odds": self._size_weight(classes) * odds, "centroid_gap": self._gap(classes)}
        else:
            found["other_class_odds"] = np.full(len(classes), NO_RIVAL)
        if self._junk is not None:
            found["probe"] = self._probe
        if inputs.out_of_fold and (responses := inputs.out_of_fold.responses) is not None:
            found["detector"] = self.class_medians(responses)[classes] - responses
        if zero_shot:
            is_own = self._is_own(classes)
            name = zero_shot.own_name if is_own else paired_dots(inputs.pooled, zero_shot.name_vectors, classes)
            found["name_gap"] = self.class_medians(zero_shot.own_name)[classes] - name
            found["name_shortfall"] = found["name_gap"] / np.clip(
                self._spread(zero_shot.own_name), LEAST_LOGIT_SPREAD, 1
            )
            found["rival_name"] = _rival_name(zero_shot, name)
            if zero_shot.junk:
                found |= self._by_phrases(zero_shot.junk, classes, name, found["name_gap"])
        return Signals(**found)

    def _by_phrases(
        self, junk: Junk, classes: np.ndarray, name: np.ndarray, name_gap: np.ndarray
    ) -> dict[str, np.ndarray]:
        def stand_out(departures: np.ndarray) -> np.ndarray:
            # Junk gains on some phrase and loses on the name. Only good images lie below a phrase's mean.
            shifted = departures + name_gap[:, None] / 2
            spreads = lower_spread(shifted, self.weights).clip(min=LEAST_LOGIT_SPREAD)
            return self._size_weight(classes) * (log_sum_exp(shifted * (2 / spreads)) / 2 - USUAL_STAND_OUT)

        departures, margin = self.departures(junk.logits, classes), _margin(junk, classes, name)
        clarity, trust = log_sum_exp(junk.logits) - junk.logits.mean(axis=1), junk.trust[classes]
        return {
            "stand_out": stand_out(departures),
            "relative_stand_out": stand_out(departures - departures.mean(axis=1, keepdims=True)),
            "junk_match": (clarity - self.class_medians(clarity)[classes])
            / max(self._spread(clarity), LEAST_LOGIT_SPREAD),
            "margin": trust * (margin.clip(*MARGINS) - USUAL_MARGIN),
            "weak_lead": trust * (margin.clip(MARGINS[0], -CLEAR_LEAD) - USUAL_MARGIN),
            "templates": trust * (junk.template_margin - NO_MATCH),
        }

    def _gap(self, classes: np.ndarray) -> np.ndarray:
        own = self.similarity.to(self._labelled.labels)
        usual = self.class_medians(own).clip(min=1e-6)[classes]
        clarity = (usual / (CLEAR_SIMILARITY * self._spread(own) + 1e-6)).clip(max=1) ** 2
        similarity = own if self._is_own(classes) else self.similarity.to(classes)
        return self._size_weight(classes) * clarity * (ENOUGH_SIMILARITY - similarity / usual)

    @cached_property
    def _probe(self) -> np.ndarray:
        """Return each image's leave-one-out prediction by a ridge regression of `junk` on the embeddings."""
        assert self._junk is not None
        whitened, lengths, count = self._inputs.whitened, self._inputs.lengths, len(self._junk)
        counted, size = self._inputs.counted + 1e-9, int(self._inputs.in_training.sum()) or 1
        targets = (counted * (self._junk - np.average(self._junk, weights=counted))).astype(np.float32)
        # Whitening has already divided by the shrunk covariance, so the regression is a plain mean.
        direction = sum((targets * lengths)[rows] @ as_float32(whitened[rows]) for rows in blocks(count)) / size
        fitted = lengths * paired_dots(whitened, np.atleast_2d(direction), np.zeros(count, int))
        leverages = lengths**2 / count
        return 4 * (fitted - leverages * targets) / (1 - leverages)  # 4 is the logit's slope at one half

    def _is_own(self, classes: np.ndarray) -> bool:
        return classes is self._labelled.labels

    def _size_weight(self, classes: np.ndarray) -> np.ndarray:
        return ((self._labelled.sizes - 1) / (FULL_WEIGHT_SIZE - 1)).clip(max=1)[classes]

    def _spread(self, values: np.ndarray) -> float:
        return self._labelled.spread(values, self.weights)


def initial_scores(inputs: SignalInputs) -> np.ndarray:
    """Return high scores for the part of each category that fits it best, so that a junk majority cannot define it."""
    labelled, zero_shot = inputs.labelled, inputs.zero_shot
    if zero_shot and zero_shot.junk:
        misfit = _margin(zero_shot.junk, labelled.labels, zero_shot.own_name)
        misfit += 2 * _rival_name(zero_shot, zero_shot.own_name)
    else:
        source = SignalSource(inputs, inputs.counted)
        misfit = source.signals.distance_z + source.signals.name_shortfall / LOGITS_PER_SPREAD
    limits = labelled.quantiles(misfit, inputs.counted + 1e-9, CORE_SHARE)
    return expit(limits[labelled.labels] + 1 - misfit) * inputs.eligible


def _margin(junk: Junk, classes: np.ndarray, name: np.ndarray) -> np.ndarray:
    return log_sum_exp(junk.logits - junk.allowances[classes]) - name


def _rival_name(zero_shot: ZeroShot, name: np.ndarray) -> np.ndarray:
    return (zero_shot.best_other_name - np.maximum(name, zero_shot.best_phrase)).clip(0, 8)
