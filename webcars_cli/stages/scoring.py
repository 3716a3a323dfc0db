"""The model at work on a set of features: mine negatives, have each picture judged, and score it.

`train` runs this on the crawl, and `report map` on a copy with planted noise.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..model.sampling import Lesson
from ..progress import Progress
from ..ranking.blocks import blocks
from ..ranking.cut import CONFIDENT
from ..ranking.familiarity import Familiarity, fit_familiarity
from ..ranking.folds import assign_folds
from ..ranking.labelled import Labelled
from ..ranking.scores import Belief, mine_negatives, refine
from ..ranking.signals import Evidence, Judged, first_belief
from ..ranking.teaching import learn_from_marks
from ..ranking.wording import read_pictures
from ..records import Category, Features, Outputs
from ..settings import TrainSettings
from .embed import Embedder
from .frozen import Frozen, Heads

Look = Callable[[np.ndarray], Outputs]  # a trained model's view of some rows

FOLDS = 5
ROUNDS_BEFORE_HEADS = 4
ROUNDS_AFTER_HEADS = 2
LEAST_NEGATIVES = 5  # with fewer, some fold's detector would have next to none
_FAMILIAR_SAMPLE = 100  # pictures of each category


@dataclass(frozen=True)
class Guidance:
    """What is known of each picture beforehand."""

    may_teach: np.ndarray  # not if it is in a reference or the test set
    marks: np.ndarray  # by the user: 1 for good, 0 for bad, and NaN for none
    moved_to: np.ndarray  # a label, or -1

    @classmethod
    def none(cls, count: int) -> "Guidance":
        return cls(np.ones(count, bool), np.full(count, np.nan), np.full(count, -1))


class Scoring:
    """`features` holds the labelled pictures, followed by any negatives of the user's."""

    judged: Judged

    def __init__(
        self,
        features: Features,
        labelled: Labelled,
        categories: Sequence[Category],
        guidance: Guidance,
        settings: TrainSettings,
        embedder: Embedder,
        progress: Progress,
    ) -> None:
        self._labelled, self._backbone = labelled, embedder.backbone
        self._guidance, self._settings, self._progress = guidance, settings, progress
        self._rng = np.random.default_rng(settings.seed)
        count = len(labelled.rows)
        self._given_negatives = np.arange(count, len(features))

        self._heads = Heads(features, count, embedder.backbone.device)
        pooled, reading = features.pooled[:count], None
        if embedder.backbone.weights.reads_text:
            phrases = settings.unwanted, settings.builtin_unwanted
            reading = read_pictures(pooled, labelled, categories, *phrases, embedder.phrases)
        self.evidence = Evidence(labelled, pooled, self._heads.whitened[:count], reading)

        self.belief = self._refined(first_belief(self.evidence), ROUNDS_BEFORE_HEADS)
        # A dropped picture that seems to show another category would be a false negative.
        rejected = (guidance.marks == 0) & (self.belief.fit_there < 0.5)
        negative = mine_negatives(self.evidence, self.belief) | self.belief.like_rejected | rejected
        self.mined = negative & guidance.may_teach & (guidance.marks != 1) & (guidance.moved_to < 0)
        enough = int(self.mined.sum()) + len(self._given_negatives) >= LEAST_NEGATIVES
        self.regularised = settings.method.regularises and enough

    def judge_by_heads(self) -> None:
        """The default: held-out heads on the cached features, which draw pictures by their scores so far."""

        def learn(lesson: Lesson) -> Look:
            return partial(self._heads.look, self._heads.fit(lesson, self._settings, self._rng))

        self.judge(learn, FOLDS, self.belief.scores)

    def judge(self, learn: Callable[[Lesson], Look], folds: int, weights: np.ndarray) -> None:
        """Score again with a model's outputs. With one fold it judges its own training pictures."""
        labelled = self._labelled
        fold_of = assign_folds(labelled.labels, labelled.copy_groups, folds, self._rng)
        logits = np.zeros((len(fold_of), labelled.categories), np.float16)
        responses = np.zeros(len(fold_of), np.float32)
        shown = self._progress.track(range(folds), "Fitting held-out models", folds, "models") if folds > 1 else [0]
        for fold in shown:
            look = learn(self.lesson(weights, (fold_of != fold) | (folds == 1)))
            held = np.flatnonzero(fold_of == fold)
            for rows in (held[block] for block in blocks(len(held))):
                outputs = look(rows)
                logits[rows], responses[rows] = outputs.logits, outputs.u.max(axis=1)
        self.judged = Judged(logits, responses if self.regularised else None)
        self.evidence = replace(self.evidence, judged=self.judged)
        self.belief = self._refined(self.belief.scores, ROUNDS_AFTER_HEADS)

    def lesson(self, weights: np.ndarray, allowed: np.ndarray | bool = True) -> Lesson:
        """Marks outrank `weights`, and a picture that the user moved teaches its new category."""
        guidance, allowed = self._guidance, allowed & self._guidance.may_teach
        moved = guidance.moved_to >= 0
        negatives = [np.flatnonzero(self.mined & allowed), self._given_negatives] if self.regularised else []
        drawn = np.where(np.isnan(guidance.marks), weights + 0.01, guidance.marks + moved) * (allowed & ~self.mined)
        labels = np.where(moved, guidance.moved_to, self._labelled.labels)
        return Lesson(self._labelled.categories, labels, drawn, negatives)

    def fit_frozen(self) -> tuple[Frozen, Look]:
        """The final head, from all pictures. Confidently misfiled ones teach the category that they show."""
        belief, heads = self.belief, self._heads
        misfiled = (belief.suggested_scores >= CONFIDENT) & np.isnan(self._guidance.marks)
        lesson = self.lesson(np.where(misfiled, belief.suggested_scores, belief.scores))
        lesson = replace(lesson, labels=np.where(misfiled, belief.best_other, lesson.labels))
        with self._progress.task("Fitting the classifier", 1, "heads") as advance:
            head = heads.fit(lesson, self._settings, self._rng).cpu()
            advance(1)
        model = Frozen(self._backbone, heads.whitening, head, self._name_weights())
        return model, lambda rows: model.look_at_features(heads.features[rows])

    def familiarity(self, look: Look) -> Familiarity:
        # Within a category the pictures stand in the order of their hashes, so the first are a random sample.
        rows = np.concatenate([members[:_FAMILIAR_SAMPLE] for members in self._labelled.members])
        sample = Labelled(self._labelled.labels[rows], self._labelled.copy_groups[rows])
        return fit_familiarity(look(rows), sample, self.belief.scores[rows] + 1e-3, detects=self.regularised)

    def _refined(self, scores: np.ndarray, rounds: int) -> Belief:
        marks = self._guidance.marks
        belief = refine(self.evidence, scores, self._guidance.may_teach & (marks != 0), rounds)
        return learn_from_marks(self.evidence, belief, marks)

    def _name_weights(self) -> np.ndarray:
        """The names as a linear classifier, scaled to count beside the head as far as they proved right."""
        reading, reliabilities = self.evidence.reading, self.belief.comparison.rivals.reliabilities
        if reading is None:
            return np.zeros((self._labelled.categories, self.evidence.pooled.shape[1]), np.float32)
        return reading.name_vectors * (reliabilities["names"] / (reliabilities["head"] or 1))
