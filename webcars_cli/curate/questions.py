"""The pictures most worth a verdict."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sqlite_utils import Database

from ..errors import NotReadyError
from ..parallel import one_blas_thread
from ..progress import SILENT, Progress
from ..ranking.active.learner import Learner
from ..ranking.active.questions import SAMPLE, choose_questions
from ..settings import FIRST_QUESTIONS, MAX_QUESTIONS, require_between
from ..store import gallery, marks
from ..store.workspace import Location, open_workspace
from .rerank import ensure_cut, last_cut
from .teaching import NEEDS_TRAINING, learn, load_features


@dataclass(frozen=True)
class Question:
    origin: str
    category: str
    sha256: str
    path: Path  # the stored file


@dataclass(frozen=True)
class Questions:
    questions: list[Question]


def next_questions(workspace: Location, count: int = FIRST_QUESTIONS, *, progress: Progress = SILENT) -> Questions:
    """Return the pictures whose verdicts would teach most, given all the marks so far. None has been asked before."""
    require_between("--next", count, 1, MAX_QUESTIONS)
    with open_workspace(workspace, write=False) as opened, one_blas_thread():
        ensure_cut(opened, progress)
        if (features := load_features(opened)) is None:
            raise NotReadyError(NEEDS_TRAINING)
        files = gallery.files(opened.db, ask(opened.db, learn(opened.db, features), count))
    return Questions([Question(origin, name, sha256, opened.root / path) for origin, name, sha256, path in files])


def ask(db: Database, learner: Learner, count: int, category: str | None = None) -> list[int]:
    """Return the ids of the cards to ask about next."""
    asked, size = marks.marked_rows(db), len(learner.features.prior)
    # A large crawl is sampled afresh for each question.
    shuffled = np.random.default_rng(len(asked)).permutation(size)
    ids: dict[int, int] = {}
    for rows in [None] if category else np.array_split(shuffled, size // SAMPLE + 1):
        found = gallery.open_to_question(db, None if rows is None else rows.tolist(), category)
        ids |= {row: number for row, number in found if row not in asked}
        if len(ids) >= max(count, SAMPLE // 2):
            break
    if not ids:
        return []
    chosen = choose_questions(learner, np.array(sorted(ids)), count, last_cut(db).threshold)
    return [ids[row] for row in chosen.tolist()]
