"""From scores to verdicts: the order of each category, what is kept, and why the rest is not."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..records import Entry, Score, Verdict
from ..settings import RankBy, RerankSettings

CONFIDENT = 0.9  # the least probability at which a misfiled picture is moved

Copies = list[Entry]  # of one photo in one category, the best first; they share a score


def decide(entries: Sequence[Entry], settings: RerankSettings) -> list[Verdict]:
    if settings.move_misfiled:
        entries = _move_misfiled(entries, settings.threshold)
    photos = _photos(entries)
    best_fit = _best_fits([copies[0] for copies in photos], settings.threshold)
    by_category: dict[str, list[Copies]] = defaultdict(list)
    for copies in photos:
        by_category[copies[0].category].append(copies)
    return [verdict for held in by_category.values() for verdict in _cut(held, best_fit, settings)]


def _move_misfiled(entries: Sequence[Entry], threshold: float) -> list[Entry]:
    offered = {(entry.category, entry.copy_group) for entry in entries}

    def refiled(entry: Entry) -> Entry:
        judged = entry.judged
        misfiled = judged.score < threshold and judged.suggested_score >= max(CONFIDENT, threshold)
        if not misfiled or judged.suggested is None or (judged.suggested, entry.copy_group) in offered:
            return entry
        there = Score(judged.suggested_score, judged.suggested_class_score, judged.doubt, None, 0.0, 0.0)
        return replace(entry, category=judged.suggested, judged=there)

    return [refiled(entry) for entry in entries]


def _photos(entries: Sequence[Entry]) -> list[Copies]:
    photos: dict[tuple[str, str], Copies] = defaultdict(list)
    for entry in sorted(entries, key=lambda e: (e.sha256 != e.copy_group, -e.pixels, e.sha256, e.origin)):
        photos[entry.category, entry.copy_group].append(entry)
    return list(photos.values())


def _best_fits(originals: Sequence[Entry], threshold: float) -> dict[str, Entry]:
    """For each photo that belongs somewhere, its entry in the category where it scores highest."""
    worst_first = sorted(originals, key=lambda e: (e.judged.score, e.judged.class_score, e.category))
    return {entry.copy_group: entry for entry in worst_first if entry.judged.score >= threshold}


def _cut(photos: list[Copies], best_fit: dict[str, Entry], settings: RerankSettings) -> Iterator[Verdict]:
    def order(copies: Copies) -> tuple[float, float, str]:
        judged = copies[0].judged
        first = judged.score if settings.rank_by is RankBy.SCORE else judged.class_score
        return -first, -judged.class_score, copies[0].copy_group

    rank = kept = 0
    for copies in sorted(photos, key=order):
        belongs = copies[0].judged.score >= settings.threshold and copies[0].excluded != "blank"
        original = best_fit[copies[0].copy_group] if belongs else copies[0]
        for entry in copies:
            duplicate_of = entry.excluded_as or (None if entry is original else original.sha256)
            if entry.excluded:
                reason: str | None = entry.excluded
            elif not belongs:
                reason = entry.judged.doubt
            elif entry is not original:
                reason = "copy"
            else:
                kept += 1
                reason = "beyond-top" if settings.top and kept > settings.top else None
            rank += 1
            yield Verdict(entry, rank, belongs, reason, duplicate_of)
