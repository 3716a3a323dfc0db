"""Choosing validation pictures so that copies stay together and each category has pictures on both sides."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence


def families(pairs: Iterable[tuple[int, int]]) -> dict[int, int]:
    """For each picture in any pair, one that stands for all that are linked to it, however indirectly."""
    parents: dict[int, int] = {}

    def root(picture: int) -> int:
        while (parent := parents.setdefault(picture, picture)) != picture:
            parents[picture] = parents[parent]
            picture = parent
        return picture

    for one, other in pairs:
        parents[root(one)] = root(other)
    return {picture: root(picture) for picture in list(parents)}


def for_validation(categories: Sequence[str], family_of: Sequence[Hashable], share: float) -> list[bool]:
    """Give the pictures in a random order: each category's first families are taken."""
    members: dict[Hashable, Counter[str]] = {}
    for category, family in zip(categories, family_of, strict=True):
        members.setdefault(family, Counter())[category] += 1
    sizes, taken, chosen = Counter(categories), Counter[str](), set()
    for family, counts in members.items():
        is_wanted = all(taken[name] < max(1, round(share * sizes[name])) for name in counts)
        if is_wanted and all(taken[name] + count < sizes[name] for name, count in counts.items()):
            chosen.add(family)
            taken.update(counts)
    return [family in chosen for family in family_of]
