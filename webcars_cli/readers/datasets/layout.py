"""From the folders that pictures lie in to their categories and splits."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ...errors import InputError
from ..archives import Parts
from ..columns import split_named

Folders = Mapping[Parts, int]  # how many pictures lie in each

_MOST_STRAYS = 3  # pictures: more may be a small category
_LOOSE_SHARE = 0.1  # of its pictures: a folder with more of its own is no mere wrapper


class Filing(NamedTuple):
    category: str | None
    split: str | None = None


def read_layout(folders: Folders, name: str, known: Collection[str] = ()) -> dict[Parts, Filing]:
    """Return each folder's category and split. `name` is the source's, which names the only category of a flat one.

    A folder that is `known` as one of several categories stays one, even once it is the last.
    """
    known = known if len(known) > 1 else ()
    filed = dict.fromkeys(folders, Filing(None))
    folders = _less_strays(folders, known)
    depth = _wrappers(folders, known, name)
    tops = _by_folder(folders, depth)
    if not tops:
        return dict.fromkeys(folders, Filing(name))
    if splits := _splits(tops, depth, known):
        return filed | _in_splits(tops, splits, depth, known)
    _refuse_half_a_split(tops, depth)
    # Some data sets put the splits inside the categories.
    inside = {parts: split_named(_part(parts, depth + 1) or "") for held in tops.values() for parts in held}
    has_splits = all(inside.values()) and len(set(inside.values())) > 1
    return filed | {parts: Filing(parts[depth], split if has_splits else None) for parts, split in inside.items()}


def _in_splits(
    tops: Mapping[str, Folders], splits: Mapping[str, str], depth: int, known: Collection[str]
) -> dict[Parts, Filing]:
    filed, names = dict[Parts, Filing](), defaultdict[str, set[str]](set)
    for top, split in splits.items():
        inner = _wrappers(tops[top], known, top, depth + 1)
        filed |= {parts: Filing(_part(parts, inner), split) for parts in tops[top]}
        names[split] |= set(_by_folder(tops[top], inner))
    # One folder in a held-out split, and not a category of train's, such as test/unknown, holds the unlabelled.
    trained = {name.casefold() for name in names["train"]}
    unlabelled = [
        split for split, held in names.items() if len(held) == 1 < len(trained) and min(held).casefold() not in trained
    ]
    return {parts: Filing(None, one.split) if one.split in unlabelled else one for parts, one in filed.items()}


def _less_strays(folders: Folders, known: Collection[str]) -> Folders:
    """Return only the data set, if it lies in one folder beside a few other pictures, such as a README's."""
    depth = 0
    while len(tops := _by_folder(folders, depth)) == 1:
        depth += 1
    if not tops or _splits(tops, depth, known):
        return folders
    name = max(tops, key=lambda top: sum(tops[top].values()))
    main, total = tops.pop(name), sum(folders.values())
    inner, strays = _by_folder(main, depth + 1), total - sum(main.values())
    if len(inner) < 2 or name in known or any(_by_folder(other, depth + 1).keys() & inner for other in tops.values()):
        return folders
    has_splits = any(len(parts) > depth + 2 for parts in main) and _splits(inner, depth + 1, known)
    is_nearly_all = strays <= _MOST_STRAYS and strays < _LOOSE_SHARE * total
    return main if (has_splits and 2 * strays < total) or is_nearly_all or len(inner.keys() & known) > 1 else folders


def _refuse_half_a_split(tops: Mapping[str, Folders], depth: int) -> None:
    inner = {top: _by_folder(held, depth + 1).keys() for top, held in tops.items()}
    for train in (top for top in tops if split_named(top) == "train" and not any(map(split_named, inner[top]))):
        if other := next((top for top in tops if top != train and len(inner[top] & inner[train]) > 1), None):
            raise InputError(
                f"'{train}' and '{other}' hold the same folders. If they are splits, rename '{other}' to val or test. "
                "If they are categories, import a table of path and category."
            )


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
