"""From scores and marks to verdicts: the order of each category, what is kept, and why the rest is not."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..choices import RankBy
from ..filters import refusal
from ..reasons import VOID, Reason
from ..records import Entry, Score, Verdict
from ..settings import RerankSettings

CONFIDENT = 0.9  # the least probability at which a misfiled picture is moved


class _Photo(NamedTuple):
    """The copies of one photo in one category."""

    copies: list[Entry]  # the best first, of those that pass the filters
    marked: bool | None  # good or bad, by the user
    belongs: bool

    @property
    def standing(self) -> int:
        """A mark outranks any score."""
        return 0 if self.marked is None else 1 if self.marked else -1


def decide(entries: Sequence[Entry], settings: RerankSettings) -> list[Verdict]:
    if settings.move_misfiled:
        entries = _move_misfiled(entries, settings.threshold)
    held: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in map(_moved_by_user, entries):
        held[entry.category][entry.copy_group].append(entry)
    by_category = [[_photo(copies, settings) for copies in groups.values()] for groups in held.values()]
    best_fits: dict[str, _Photo] = {}
    for photo in (photo for photos in by_category for photo in photos if photo.belongs):
        if (rival := best_fits.setdefault(group := photo.copies[0].copy_group, photo)) is not photo:
            best_fits[group] = max(photo, rival, key=lambda photo: _fit(photo, settings))
    return [verdict for photos in by_category for verdict in _cut(photos, best_fits, settings)]


def _move_misfiled(entries: Sequence[Entry], threshold: float) -> list[Entry]:
    offered = {(entry.category, entry.copy_group) for entry in entries}

    def refiled(entry: Entry) -> Entry:
        judged = entry.judged
        misfiled = judged.score < threshold and judged.suggested_score >= max(CONFIDENT, threshold)
        is_marked = entry.mark is not None and entry.mark.good is not None
        if is_marked or not misfiled or judged.suggested is None or (judged.suggested, entry.copy_group) in offered:
            return entry
        return _moved(entry, judged.suggested, judged.suggested_score)

    return [refiled(entry) for entry in entries]


def _moved_by_user(entry: Entry) -> Entry:
    if entry.mark is None or entry.mark.moved_to is None:
        return entry
    return _moved(entry, entry.mark.moved_to, 1.0)._replace(mark=entry.mark._replace(good=True))


def _moved(entry: Entry, category: str, score: float) -> Entry:
    class_score = entry.judged.suggested_class_score if category == entry.judged.suggested else 0.0
    return entry._replace(category=category, judged=Score(score, class_score, entry.judged.doubt, None, 0.0, 0.0))


def _photo(copies: list[Entry], settings: RerankSettings) -> _Photo:
    if len(copies) > 1:
        copies.sort(key=lambda entry: (entry.sha256 != entry.copy_group, -entry.pixels, entry.sha256, entry.origin))
        copies.sort(key=lambda entry: refusal(entry.facts, settings) is not None)
    marks = [entry.mark for entry in copies if entry.mark]
    marked = max(marks, key=lambda mark: mark.id).good if marks else None
    by_score = copies[0].judged.score >= settings.threshold and copies[0].excluded not in VOID
    return _Photo(copies, marked, by_score if marked is None else marked)


def _fit(photo: _Photo, settings: RerankSettings) -> tuple[bool, int, float, float, str]:
    first = photo.copies[0]
    passes = refusal(first.facts, settings) is None
    return passes, photo.standing, first.judged.score, first.judged.class_score, first.category


def _cut(photos: list[_Photo], best_fits: dict[str, _Photo], settings: RerankSettings) -> Iterator[Verdict]:
    def order(photo: _Photo) -> tuple[int, float, float, str]:
        judged = photo.copies[0].judged
        first = judged.score if settings.rank_by is RankBy.SCORE else judged.class_score
        return -photo.standing, -first, -judged.class_score, photo.copies[0].copy_group

    rank = kept = 0
    for copies, marked, belongs in sorted(photos, key=order):
        original = (best_fits[copies[0].copy_group].copies if belongs else copies)[0]
        for entry in copies:
            duplicate_of = entry.excluded_as or (None if entry is original else original.sha256)
            if entry.excluded and not (entry.excluded in VOID and marked):
                reason: Reason | None = Reason(entry.excluded)
            elif refused := refusal(entry.facts, settings):
                reason = refused
            elif not belongs:
                reason = Reason(entry.judged.doubt) if marked is None else Reason.REJECTED
            elif entry is not original:
                reason = Reason.COPY
            else:
                kept += 1
                reason = Reason.BEYOND_TOP if settings.top and kept > settings.top else None
            rank += 1
            yield Verdict(entry, rank, belongs, reason, duplicate_of, by_user=marked is not None)
