"""Giving the review marks to the learner, and its scores to the cut."""

from collections.abc import Sequence

import numpy as np
from sqlite_utils import Database

from ..ranking.active.features import AnswerFeatures
from ..ranking.active.learner import Answers, Learner
from ..reasons import NO_CONTENT, Reason
from ..records import Entry
from ..store import marks
from ..store.runs import require_training
from ..store.workspace import Workspace

ENOUGH_ANSWERS = 10  # with fewer, the estimates are called a guess
NEEDS_TRAINING = "This model cannot learn from answers. Run `webcars train` once."


def load_features(workspace: Workspace) -> AnswerFeatures | None:
    """Return what the last `train` left to learn from, or None if it is gone, or 0.1.0 did the training."""
    file = require_training(workspace.db).result.get("features")
    return AnswerFeatures.load(workspace.root / file) if file else None


def learn(db: Database, features: AnswerFeatures) -> Learner:
    rows, good, weights = np.array(marks.answers(db), float).reshape(-1, 3).T
    return Learner(features, Answers(rows.astype(int), good.astype(bool), weights))


def taught(entries: Sequence[Entry], learner: Learner | None, threshold: float) -> Sequence[Entry]:
    """Return the entries with the scores that the answers give them."""
    if learner is None or not learner.has_answers:
        return entries
    scores = learner.scores(np.array([entry.scored.feature_row for entry in entries], int)).tolist()

    def rescored(entry: Entry, score: float) -> Entry:
        if entry.excluded in NO_CONTENT:
            return entry
        scored = entry.scored._replace(score=score)
        if score < threshold <= entry.scored.score:
            scored = scored._replace(drop_reason=Reason.LIKE_REJECTED, suggested=None)
        return entry._replace(scored=scored)

    return list(map(rescored, entries, scores))


def expected_wrong(db: Database, learner: Learner, threshold: float) -> int:
    """Return how many of the verdicts that are not the user's own are probably wrong."""
    scores = learner.scores()
    chances = np.where(scores >= threshold, 1 - scores, scores)
    chances[[*learner.features.examples, *(row for row, _, _ in marks.answers(db))]] = 0
    return round(chances.sum())
