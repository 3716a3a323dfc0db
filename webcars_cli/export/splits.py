"""Splitting images so that copies stay together and each category has some in every split."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

from sqlite_utils import Database

from ..duplicates import connected_groups
from ..progress import Progress
from ..settings import ExportSettings
from ..store import fingerprints
from .files import ManifestRow


def assign_splits(
    db: Database, rows: list[ManifestRow], settings: ExportSettings, progress: Progress
) -> tuple[list[ManifestRow], list[str]]:
    """Return the rows with their splits, and the categories left out since they cannot give up the shares."""
    shares = _shares(settings, rows, progress)
    family_of = connected_groups(fingerprints.pairs(db) if shares else ())
    shuffled = sorted((row for row in rows if row["split"] in (None, "train")), key=lambda row: row["sha256"][::-1])
    linked = [family_of.get(row["node"], row["node"]) for row in shuffled]
    found: dict[str, set[str]] = defaultdict(set)
    for row, split in zip(shuffled, choose_splits([row["category"] for row in shuffled], linked, shares), strict=True):
        row["split"] = split
        found[row["category"]].add(split)
    left_out = {category for category, splits in found.items() if len(splits) <= len(shares)}
    return [row for row in rows if row["category"] not in left_out], sorted(left_out)


def _shares(settings: ExportSettings, rows: list[ManifestRow], progress: Progress) -> dict[str, float]:
    """Return the share to set aside for each split that is asked for, and that the data does not have already."""
    asked = {name: share for name, share in (("val", settings.val_share), ("test", settings.test_share)) if share}
    own = {row["split"] for row in rows}
    for name in sorted(asked.keys() & own):
        progress.warn(f"Your data has its own {name} split, so --{name}-share was not used.")
    return {name: share for name, share in asked.items() if name not in own}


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
