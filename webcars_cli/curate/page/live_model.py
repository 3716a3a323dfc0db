"""The learner behind an open page, kept in step with the workspace."""

from threading import RLock

import numpy as np

from ...choices import Stage
from ...ranking.active.learner import Learner
from ...store import verdicts
from ...store.runs import last_run, require_training, revision
from ...store.workspace import Workspace
from ..teaching import learn, load_features


class LiveModel:
    def __init__(self) -> None:
        self.lock = RLock()
        self._run = self._marks = self._written_at = -1
        self._learner: Learner | None = None
        self._written = np.empty(0)

    def learner(self, workspace: Workspace) -> Learner | None:
        """Return the learner for the marks, or None while the verdicts are not those of a model that can learn."""
        db = workspace.db
        with self.lock:
            run, cut, marks = require_training(db).id, last_run(db, Stage.RERANK), revision(db, "marks")
            if not cut or cut.inputs.get("model") != run:
                return None
            if run != self._run:
                features = load_features(workspace)
                self._learner = learn(db, features) if features else None
            elif self._learner and marks != self._marks:
                self._learner = learn(db, self._learner.features)
            self._run, self._marks = run, marks
            return self._learner

    def written_scores(self, workspace: Workspace, size: int) -> np.ndarray:
        """Return the manifest's score for each feature row. Whoever changes one there changes it here."""
        cut = last_run(workspace.db, Stage.RERANK)
        if cut and (cut.id != self._written_at or len(self._written) != size):
            self._written_at, self._written = cut.id, np.full(size, np.nan)
            rows, scores = np.array(verdicts.scores_by_row(workspace.db)).reshape(-1, 2).T
            self._written[rows.astype(int)] = scores
        return self._written

    def forget(self) -> None:
        """Drop what was learnt from marks that were then not saved."""
        self._run = self._written_at = -1
