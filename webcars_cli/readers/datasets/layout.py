"""From the folders that pictures lie in to their categories and splits."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ..archives import Parts
from ..columns import split_named

Folders = Mapping[Parts, int]  # how many pictures lie in each

_LOOSE_SHARE = 0.1  # of its pictures: a folder with more of its own is no mere wrapper


class Filing(NamedTuple):
    category: str | None
    split: str | None = None


def read_layout(folders: Folders, name: str, known: Collection[str] = ()) -> dict[Parts, Filing]:
    """Return each folder's category and split. `name` is the source's, which names the only category of a flat one.

    A folder that is `known` as one of several categories stays one, even once it is the last.
    """
    known = known if len(known) > 1 else ()
    depth = _wrappers(folders, known, name)
    tops = _by_folder(folders, depth)
    if not tops:
        return dict.fromkeys(folders, Filing(name))
    filed = dict.fromkeys(folders, Filing(None))
    if splits := _splits(tops, depth, known):
        for top, split in splits.items():
            inner = _wrappers(tops[top], known, top, start=depth + 1)
            filed |= {parts: Filing(_part(parts, inner), split) for parts in tops[top]}
    else:
        # Some data sets put the splits inside the categories.
        inside = {parts: split_named(_part(parts, depth + 1) or "") for held in tops.values() for parts in held}
        has_splits = all(inside.values()) and len(set(inside.values())) > 1
        filed |= {parts: Filing(parts[depth], split if has_splits else None) for parts, split in inside.items()}
    return filed


def _part(parts: Parts, depth: int) -> str | None:
    return parts[depth] if len(parts) > depth else None


def _by_folder(folders: Folders, depth: int) -> dict[str, Folders]:
    found: dict[str, Counter[Parts]] = defaultdict(Counter)
    for parts, count in folders.items():
        if len(parts) > depth:
            found[parts[depth]][parts] = count
    return dict(found)


def _wrappers(folders: Folders, known: Collection[str], name: str, start: int = 0) -> int:
    """Return the depth at which the folders branch or a split begins, or else `start`."""
    total, depth = sum(folders.values()), start
    while len(tops := _by_folder(folders, depth)) == 1:
        ((top, held),) = tops.items()
        if top == name and depth == start:  # as unpacking NAME.zip into NAME/ gives
            start += 1
        elif top in known or split_named(top):
            return depth if _splits(tops, depth, known) else start
        elif total - sum(count for parts, count in held.items() if len(parts) > depth + 1) > _LOOSE_SHARE * total:
            return start
        depth += 1
    return depth if tops else start


def _splits(tops: Mapping[str, Folders], depth: int, known: Collection[str]) -> dict[str, str]:
    """Return the split of each folder that is one. `train` among `bus` and `car` is not."""
    named = {top: split for top in tops if (split := split_named(top))}
    is_deep = any(len(parts) > depth + 1 for top in named for parts in tops[top])
    if len(set(named.values())) > 1:
        return named if is_deep or len(named) == len(tops) else {}
    return named if is_deep and len(named) == len(tops) and not named.keys() & known else {}
