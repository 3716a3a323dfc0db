"""Saving marks from the page, and letting each teach at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sqlite_utils import Database

from ...choices import Purpose
from ...errors import InputError
from ...store import candidates, gallery, marks, verdicts
from ...store.gallery import GalleryCard
from ...store.marks import NewMark
from ...store.workspace import Workspace
from ..rerank import last_cut, recut
from .live_model import LiveModel

VERDICTS = {"good": True, "bad": False, "unsure": None, "clear": None}
GROUP_WEIGHT = 5.0  # answers: what a group of any size counts for in what is learnt
MOST_AT_ONCE = 250_000
_REFRESHED = 1000  # scores, besides those that cross the cut: the rest wait for the next rerank

Json = dict[str, Any]


def mark(
    workspace: Workspace, model: LiveModel, purpose: Purpose, ids: list[int], verdict: str, to: str | None
) -> Json:
    """Judge cards under the category that they are shown in, or move them to another, as one action."""
    db = workspace.db
    if purpose is Purpose.AUDIT and (to or len(ids) > 1):
        raise InputError("An audit judges one picture at a time, where it is.")
    if to and not candidates.is_category(db, to):
        raise InputError(f"A picture cannot be moved to '{to}'.")

    def save() -> tuple[int, set[str]]:
        if len(cards := gallery.cards(db, ids)) < len(ids):
            raise InputError("A picture is no longer in the manifest. Reload the page.")
        if purpose is Purpose.AUDIT:
            new = [NewMark(purpose, card.category, card.sha256, VERDICTS[verdict]) for card in cards]
        else:
            new = _review_marks(db, cards, VERDICTS[verdict], to)
        action = marks.add_marks(db, marks.clearing(db, new) if verdict == "clear" else new)
        return action, {card.copy_group for card in cards}

    return _teaching(workspace, model, purpose, save)


def _review_marks(db: Database, cards: list[GalleryCard], good: bool | None, to: str | None) -> list[NewMark]:
    """Return a mark for each card. Where it agrees with an earlier one, it weighs no less than that did."""
    earlier, share = marks.current_marks(db, Purpose.REVIEW, {c.copy_group for c in cards}), GROUP_WEIGHT / len(cards)

    def weighed(card: GalleryCard) -> NewMark:
        new, old = marks.review_mark(card, good, to), earlier.get((card.offered_for, card.copy_group))
        return new._replace(weight=max(min(share, 1), old.weight if old and old.good == new.good else 0))

    return list(map(weighed, cards))


def undo(workspace: Workspace, model: LiveModel, purpose: Purpose, action: int) -> Json:
    return _teaching(workspace, model, purpose, lambda: (action, marks.undo(workspace.db, purpose, action)))


def _teaching(
    workspace: Workspace, model: LiveModel, purpose: Purpose, save: Callable[[], tuple[int, set[str]]]
) -> Json:
    """Change the marks and the verdicts that follow from them. Return the cards that the model now judges otherwise."""
    db = workspace.db
    with model.lock:
        try:
            with db.atomic():
                action, groups = save()
                changes = _recut(workspace, model, groups) if purpose is Purpose.REVIEW else {}
        except BaseException:
            model.forget()
            raise
    return {"action": action, "kept": [], "dropped": [], **changes}


def _recut(workspace: Workspace, model: LiveModel, marked: set[str]) -> Json:
    db, learner, settings = workspace.db, model.learner(workspace), last_cut(workspace.db)
    if learner is None:
        recut(db, marked, settings, None)
        return {}
    written, scores = model.written_scores(workspace, len(learner.scores())), learner.scores()
    moves = np.nan_to_num(np.abs(scores - written))
    crossed = np.flatnonzero(((scores >= settings.threshold) != (written >= settings.threshold)) & (moves > 0))
    furthest = np.argsort(-moves)[:_REFRESHED]
    rows = np.union1d(crossed, furthest[moves[furthest] > 1e-3])
    before = verdicts.kept_by_model(db, crossed.tolist())
    for verdict in recut(db, marked | verdicts.copy_groups_of_rows(db, rows.tolist()), settings, learner):
        row = verdict.entry.scored.feature_row
        written[row] = scores[row]
    after = verdicts.kept_by_model(db, crossed.tolist())
    changed = [number for number, is_kept in after.items() if before.get(number, is_kept) != is_kept]
    return {"kept": [n for n in changed if after[n]], "dropped": [n for n in changed if not after[n]]}
