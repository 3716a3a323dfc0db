"""What the review page can ask of a workspace. It takes no writer's lock, so marking goes on during a `train`."""

from functools import partial
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from ..choices import Purpose
from ..errors import InputError
from ..imaging.thumbnails import thumbnail
from ..records import Mark
from ..store import candidates, gallery, marks
from ..store.files import read_stored
from ..store.gallery import GalleryCard
from ..store.workspace import open_workspace
from .rerank import last_cut, recut

PAGE = 48
START = (-1.0, 0)
_AUDIT_AHEAD = 2000

Json = dict[str, Any]


class ReviewService:
    def __init__(self, root: Path, purpose: Purpose) -> None:
        self._root, self.purpose, self.name = root, purpose, str(root)
        self._open = partial(open_workspace, root, write=False)

    def categories(self) -> list[str]:
        with self._open() as opened:
            return [category.name for category in candidates.list_categories(opened.db)]

    def thumbnail(self, sha256: str, side: int) -> bytes | None:
        with self._open() as opened:
            path = gallery.stored_path(opened.db, sha256)
        return read_stored(self._root, partial(thumbnail, side=side), path) if path else None

    def page(self, view: str, category: str | None, after: tuple[float, int] = START) -> Json:
        """Return the next cards, and where the page after them starts."""
        with self._open() as opened:
            db = opened.db
            if self.purpose is Purpose.AUDIT:
                queue = self._unaudited(db, after, marked=view == "marked")
            else:
                queue = gallery.review_queue(db, view, category, last_cut(db).threshold, after, PAGE)
            found = gallery.cards(db, [number for _, number in queue])
            return {**self._reply(db, found), "next": queue[-1] if len(queue) == PAGE else None}

    def mark(self, number: int, good: bool | None, moved_to: str | None = None) -> Json:
        """Judge an image under the category that it is shown in, or move it to another."""
        with self._open() as opened, opened.db.atomic():
            db = opened.db
            if not (found := gallery.cards(db, [number])):
                raise InputError("This picture is no longer in the manifest. Reload the page.")
            (card,) = found
            if moved_to and (self.purpose is Purpose.AUDIT or not candidates.is_category(db, moved_to)):
                raise InputError(f"A picture cannot be moved to '{moved_to}'.")
            if self.purpose is Purpose.AUDIT:
                marks.add_marks(db, [marks.NewMark(self.purpose, card.category, card.sha256, good)])
            else:
                marks.add_marks(db, [marks.review_mark(card, good, moved_to)])
                recut(db, [gallery.copy_group(db, card.sha256)], last_cut(db), None)
            return self._reply(db, gallery.cards(db, [number]))

    def undo(self) -> Json:
        with self._open() as opened, opened.db.atomic():
            db, changed = opened.db, []
            for category, sha256 in marks.undo_last(db, self.purpose):
                if self.purpose is Purpose.REVIEW:
                    recut(db, [gallery.copy_group(db, sha256)], last_cut(db), None)
                if card := gallery.card_of_group(db, category, gallery.copy_group(db, sha256)):
                    changed.append(card)
            return self._reply(db, changed[:PAGE])

    def _unaudited(self, db: Database, after: tuple[float, int], *, marked: bool) -> list[tuple[float, int]]:
        chosen: list[tuple[float, int]] = []
        while len(chosen) < PAGE and (queue := gallery.audit_queue(db, after, _AUDIT_AHEAD)):
            for place, card in zip(queue, gallery.cards(db, [number for _, number in queue]), strict=True):
                if len(chosen) < PAGE and bool(_audit_mark(db, card)) == marked:
                    chosen.append(place)
            after = queue[-1]
            if marked and not chosen:
                break  # an audit goes in order, so there are none further on
        return chosen

    def _reply(self, db: Database, found: list[GalleryCard]) -> Json:
        def shown(card: GalleryCard) -> Json:
            plain = {"id": card.id, "category": card.category, "sha256": card.sha256}
            if self.purpose is Purpose.AUDIT:  # blind: nothing of the model's verdict is sent
                mark = _audit_mark(db, card)
                return {**plain, "mark": mark and {True: "good", False: "bad", None: "unsure"}[mark.good]}
            verdict = ("good" if card.belongs else "bad") if card.decided_by == "user" else None
            return {**card._asdict(), "mark": verdict}

        return {"cards": list(map(shown, found)), "marks": marks.count_marks(db, self.purpose)}


def _audit_mark(db: Database, card: GalleryCard) -> Mark | None:
    group = gallery.copy_group(db, card.sha256)
    return marks.current_marks(db, Purpose.AUDIT, [group]).get((card.category, group))
