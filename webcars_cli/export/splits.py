"""Splitting images so that copies stay together and each category has some in every split."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence


def choose_splits(categories: Sequence[str], family_of: Sequence[Hashable], shares: Mapping[str, float]) -> list[str]:
    """Return each image's split: `train`, or a key of `shares`.

    Give the images in a random order: each category's first families go to `val`, and its last to `test`, so that
    a change in the cut moves only those at the edge of a split.
    """
    if not shares:
        return ["train"] * len(categories)
    members: dict[Hashable, Counter[str]] = {}
    for category, family in zip(categories, family_of, strict=True):
        members.setdefault(family, Counter())[category] += 1
    sizes, left = Counter(categories), Counter(categories)
    chosen: dict[Hashable, str] = {}
    for splits_to_come, (split, share) in zip(range(len(shares), 0, -1), shares.items(), strict=True):
        taken = Counter[str]()
        for family, counts in reversed(members.items()) if split == "test" else members.items():
            is_wanted = family not in chosen and all(taken[n] < max(1, round(share * sizes[n])) for n in counts)
            if is_wanted and all(left[name] - count >= splits_to_come for name, count in counts.items()):
                chosen[family] = split
                taken.update(counts)
                left.subtract(counts)
    return [chosen.get(family, "train") for family in family_of]
