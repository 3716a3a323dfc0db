"""What the review page can ask of a workspace. Marking takes no writer's lock, so it goes on during a `train`."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from sqlite_utils import Database

from ...choices import Purpose, Stage
from ...errors import InputError, NotReadyError
from ...flags import Flag
from ...imaging.thumbnails import thumbnail
from ...progress import SILENT
from ...ranking.active.learner import Learner
from ...settings import FIRST_QUESTIONS, RerankSettings, TrainSettings
from ...state.remembered import as_flags, load_flags, remember
from ...store import browsing, candidates, gallery, manifest, marks
from ...store.browsing import Selection
from ...store.files import read_stored
from ...store.runs import last_run, require_training, revision
from ...store.workspace import Workspace, open_workspace
from ..questions import ask
from ..rerank import ensure_cut, last_cut, rerank
from ..teaching import ENOUGH_ANSWERS, NEEDS_TRAINING, expected_wrong
from . import marking
from .live_model import LiveModel
from .marking import Json
from .searching import TextModel, best_first

AROUND_CUT = 12  # cards on each side
_AUDIT_AHEAD = 1000


class ReviewService:
    def __init__(self, root: Path, purpose: Purpose) -> None:
        self._root, self.purpose, self.name = root, purpose, str(root)
        self._open = partial(open_workspace, root, write=False)
        self._model, self._text = LiveModel(), TextModel()

    def thumbnail(self, sha256: str, side: int) -> bytes | None:
        with self._open() as opened:
            path = gallery.stored_path(opened.db, sha256)
        return read_stored(self._root, partial(thumbnail, side=side), path) if path else None

    def versions(self) -> Json:
        """Return numbers that change when the page should look again."""
        with self._open() as opened:
            db, cut = opened.db, last_run(opened.db, Stage.RERANK)
            assert cut is not None
            return {
                "cut": cut.id,
                "marks": revision(db, "marks" if self.purpose is Purpose.REVIEW else "audit"),
                "behind": cut.inputs.get("model") != require_training(db).id,
            }

    def summary(self) -> Json:
        versions = self.versions()
        with self._open() as opened:
            db = opened.db
            shared = {"versions": versions, "marks": marks.count_marks(db, self.purpose)}
            if self.purpose is Purpose.AUDIT:
                return shared
            outcomes, learner, cut = manifest.training_outcomes(db), self._model.learner(opened), last_cut(db)
            return {
                **{**shared, "kept": outcomes["kept"], "offered": outcomes.total()},
                **{"threshold": cut.threshold, "top": cut.top, "is_guess": marks.count_answers(db) < ENOUGH_ANSWERS},
                "questions_left": marks.questions_left(db, FIRST_QUESTIONS),
                "wrong_left": learner and expected_wrong(db, learner, cut.threshold),
                "categories": [category.name for category in candidates.list_categories(db)],
            }

    def cards(self, ids: list[int]) -> Json:
        with self._open() as opened:
            found = gallery.cards(opened.db, ids)
            current = marks.current_marks(opened.db, self.purpose, {card.copy_group for card in found})

        def shown(card: gallery.GalleryCard) -> Json:
            is_audit = self.purpose is Purpose.AUDIT
            mark = current.get((card.category if is_audit else card.offered_for, card.copy_group))
            word = mark and ("good" if mark.moved_to else marks.WORDS[mark.good])
            # An audit is blind: nothing of the model's verdict is sent.
            fields = ("id", "category", "sha256") if is_audit else (*set(card._fields) - {"link"}, "kept")
            return {**{name: getattr(card, name) for name in fields}, "mark": word}

        return {"cards": list(map(shown, found))}

    def question(self, category: str | None) -> Json:
        with self._open() as opened:
            return self.cards(ask(opened.db, self._learner(opened), 1, category))

    def find(self, asked: Mapping[str, str]) -> Json:
        """Return the ids of all the cards that match, in order."""
        with self._open() as opened:
            db = opened.db
            if self.purpose is Purpose.AUDIT:
                return {"ids": _audit_order(db, marked=asked.get("view") == "marked")}
            selection = _selection(db, asked)
            if words := asked.get("words", "").strip():
                features = self._learner(opened).features
                scores = features.matches(self._text.encode(require_training(db), words))[:, 0]
            elif like := gallery.cards(db, [_number(asked, "like") or 0]):
                scores = self._learner(opened).features.likeness(like[0].feature_row)
            else:
                order = asked["order"] if asked.get("order") in browsing.ORDERS else "doubtful"
                return {"ids": browsing.ids(db, selection, order, last_cut(db).threshold)}
            return {"ids": best_first(browsing.ids_and_rows(db, selection), scores)}

    def facets(self, asked: Mapping[str, str]) -> Json:
        """Return (value, cards, kept) for each choice in each menu."""
        with self._open() as opened:
            db, selection = opened.db, _selection(opened.db, asked)
            found = {facet: browsing.counts(db, selection, facet) for facet in browsing.FACETS}
            found["issue"] = browsing.issue_counts(db, selection)
            unflagged = (
                browsing.counts(db, replace(selection, categories=None), "category") if asked.get("flag") else None
            )
            flagged = _flagged(db)
        rows = {
            flag: [row for row in unflagged or found["category"] if row[0] in names] for flag, names in flagged.items()
        }
        return {**found, "flag": [(f, sum(r[1] for r in held), sum(r[2] for r in held)) for f, held in rows.items()]}

    def kinds(self, asked: Mapping[str, str]) -> Json:
        with self._open() as opened:
            db, selection = opened.db, _selection(opened.db, asked)
            counted, samples = browsing.counts(db, selection, "kind"), browsing.samples_of_kinds(db, selection)
        if not counted and not asked.get("category"):
            raise NotReadyError(NEEDS_TRAINING)
        least_kept_first = sorted(counted, key=lambda row: row[2] / row[1])
        return {
            "kinds": [{"name": k, "count": n, "kept": kept, "sample": samples[k]} for k, n, kept in least_kept_first]
        }

    def prepare_search(self) -> None:
        with self._open() as opened:
            self._text.prepare(require_training(opened.db))

    def mark(self, ids: list[int], verdict: str, to: str | None = None) -> Json:
        with self._open() as opened:
            return marking.mark(opened, self._model, self.purpose, list(dict.fromkeys(ids)), verdict, to)

    def undo(self, action: int) -> Json:
        with self._open() as opened:
            return marking.undo(opened, self._model, self.purpose, action)

    def around_cut(self, asked: Mapping[str, str], threshold: float) -> Json:
        with self._open() as opened:
            sides = browsing.around(opened.db, _selection(opened.db, asked), threshold, AROUND_CUT)
        return {side: {"count": count, **self.cards(ids)} for side, (count, ids) in sides.items()}

    def move_cut(self, threshold: float) -> None:
        with self._open() as opened:
            settings = replace(RerankSettings(**load_flags(opened, Stage.RERANK)), threshold=threshold)
        with self._model.lock:
            rerank(self._root, settings)

    def follow(self) -> None:
        """Take up a model that was trained since the last cut."""
        with self._open() as opened, self._model.lock:
            ensure_cut(opened, SILENT)

    def save_phrase(self, flag: str, phrase: str, *, saved: bool) -> None:
        """Add a phrase to `train`'s remembered `wanted` or `unwanted`, or take it out."""
        with self._open() as opened:
            self._text.prepare(require_training(opened.db)).result()  # it fails if the backbone reads no text
        with self._open() as opened, opened.db.atomic():
            flags, phrase = load_flags(opened, Stage.TRAIN), phrase.strip()
            if saved and phrase in flags.get(flag, ()):
                raise InputError(f"'{phrase}' is {flag} already.")
            flags[flag] = [known for known in flags.get(flag, ()) if known != phrase] + [phrase] * saved
            remember(opened, Stage.TRAIN, as_flags(TrainSettings(**flags)))

    def _learner(self, workspace: Workspace) -> Learner:
        if learner := self._model.learner(workspace):
            return learner
        is_behind = self.versions()["behind"]
        raise NotReadyError("A new model is ready. The page will follow it shortly." if is_behind else NEEDS_TRAINING)


def _number(asked: Mapping[str, str], name: str) -> int | None:
    text = asked.get(name, "")
    return int(text) if text.isdecimal() and len(text) < 18 else None


def _selection(db: Database, asked: Mapping[str, str]) -> Selection:
    return Selection(
        asked["view"] if asked.get("view") in browsing.STATES else "all",
        **{facet: asked.get(facet) or None for facet in ("category", "issue", "split", "kind")},
        band=_number(asked, "band"),
        categories=_flagged(db).get(asked["flag"], []) if asked.get("flag") else None,
    )


def _flagged(db: Database) -> dict[str, list[str]]:
    cut, names = last_run(db, Stage.RERANK), defaultdict(list)
    for category in cut.result["categories"] if cut else ():
        for text in category["flags"]:
            names[Flag.of(text).format("…")].append(category["category"])
    return names


def _audit_order(db: Database, *, marked: bool) -> list[int]:
    cards = (gallery.card_of_group(db, *key) for key in marks.current_marks(db, Purpose.AUDIT))
    done = dict.fromkeys(card.id for card in cards if card)
    return list(done) if marked else [n for n in gallery.shuffled(db, len(done) + _AUDIT_AHEAD) if n not in done]
