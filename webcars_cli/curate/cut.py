"""From scores and marks to verdicts: the order of each category, what is kept, and why the rest is not."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..choices import RankBy, Split
from ..filters import filter_reason
from ..ranking import CONFIDENT
from ..reasons import NO_CONTENT, Reason
from ..records import Entry, Verdict
from ..settings import RerankSettings


class _Copies(NamedTuple):
    """The members of one copy group in one category."""

    copies: list[Entry]  # the best first, of those that pass the filters
    marked: bool | None  # good or bad, by the user
    belongs: bool

    @property
    def mark_priority(self) -> int:
        """Return 1 if the user kept it, -1 if they dropped it, and else 0. This outranks any score."""
        return 0 if self.marked is None else 1 if self.marked else -1


def decide(entries: Sequence[Entry], settings: RerankSettings) -> list[Verdict]:
    if settings.move_misfiled:
        entries = _move_misfiled(entries, settings.threshold)
    members: dict[str, dict[str, list[Entry]]] = defaultdict(lambda: defaultdict(list))
    for entry in map(_moved_by_user, entries):
        members[entry.category][entry.copy_group].append(entry)
    by_category = [[_group(copies, settings) for copies in groups.values()] for groups in members.values()]
    best_fits: dict[str, _Copies] = {}
    for group in (group for groups in by_category for group in groups if group.belongs):
        if (rival := best_fits.setdefault(leader := group.copies[0].copy_group, group)) is not group:
            best_fits[leader] = max(group, rival, key=lambda group: _fit(group, settings))
    return [verdict for groups in by_category for verdict in _cut(groups, best_fits, settings)]


def _move_misfiled(entries: Sequence[Entry], threshold: float) -> list[Entry]:
    offered = {(entry.category, entry.copy_group) for entry in entries}

    def refiled(entry: Entry) -> Entry:
        scored = entry.scored
        misfiled = scored.score < threshold and scored.suggested_score >= max(CONFIDENT, threshold)
        is_marked = entry.mark is not None and entry.mark.good is not None
        if is_marked or not misfiled or scored.suggested is None or (scored.suggested, entry.copy_group) in offered:
            return entry
        return _moved(entry, scored.suggested, scored.suggested_score)

    return [refiled(entry) for entry in entries]


def _moved_by_user(entry: Entry) -> Entry:
    if entry.mark is None or entry.mark.moved_to is None:
        return entry
    return _moved(entry, entry.mark.moved_to, 1.0)._replace(mark=entry.mark._replace(good=True))


def _moved(entry: Entry, category: str, score: float) -> Entry:
    class_score = entry.scored.suggested_class_score if category == entry.scored.suggested else 0.0
    scored = entry.scored._replace(score=score, class_score=class_score, suggested=None, suggested_score=0.0)
    return entry._replace(category=category, scored=scored)


def _group(copies: list[Entry], settings: RerankSettings) -> _Copies:
    marks = [entry.mark for entry in copies if entry.mark]
    marked = max(marks, key=lambda mark: mark.id).good if marks else None
    if marked:  # a flaw is a measurement, which the user's own eyes outrank
        copies = [entry._replace(facts=entry.facts._replace(flaws=())) for entry in copies]
    if len(copies) > 1:
        copies.sort(
            key=lambda entry: (
                entry.sha256 != entry.copy_group,
                -entry.pixels,
                entry.sha256,
                len(entry.origin),
                entry.origin,
            )
        )
        copies.sort(key=lambda entry: _bars(entry, settings))
    by_score = copies[0].scored.score >= settings.threshold and copies[0].excluded not in NO_CONTENT
    return _Copies(copies, marked, by_score if marked is None else marked)


def _bars(entry: Entry, settings: RerankSettings) -> tuple[bool, bool]:
    """Return whether it is a leak, and whether a filter refuses it. A copy that is neither stands for its group."""
    return entry.excluded_as is not None, filter_reason(entry.facts, settings) is not None


def _fit(group: _Copies, settings: RerankSettings) -> tuple[bool, int, float, float, str]:
    first = group.copies[0]
    return (
        not any(_bars(first, settings)),
        group.mark_priority,
        first.scored.score,
        first.scored.class_score,
        first.category,
    )


def _cut(groups: list[_Copies], best_fits: dict[str, _Copies], settings: RerankSettings) -> Iterator[Verdict]:
    def order(group: _Copies) -> tuple[int, float, float, str]:
        scored = group.copies[0].scored
        first = scored.score if settings.rank_by is RankBy.SCORE else scored.class_score
        return -group.mark_priority, -first, -scored.class_score, group.copies[0].copy_group

    rank = kept = 0
    for copies, marked, belongs in sorted(groups, key=order):
        original = (best_fits[copies[0].copy_group].copies if belongs else copies)[0]
        original = copies[0] if original.excluded_as else original
        for entry in copies:
            duplicate_of = entry.excluded_as or (None if entry is original else original.sha256)
            if entry.excluded and not (entry.excluded in NO_CONTENT and marked):
                reason: Reason | None = Reason(entry.excluded)
            elif refused := filter_reason(entry.facts, settings):
                reason = refused
            elif not belongs:
                reason = Reason(entry.scored.drop_reason) if marked is None else Reason.REJECTED
            elif entry is not original:
                reason = Reason.COPY
            elif entry.split in (Split.VAL, Split.TEST):
                reason = None  # the best few would be no fair sample to measure by
            else:
                kept += 1
                reason = Reason.BEYOND_TOP if settings.top and kept > settings.top else None
            rank += 1
            yield Verdict(entry, rank, belongs, reason, duplicate_of, by_user=marked is not None)
