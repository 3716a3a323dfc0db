"""From pairs of copies to groups, each with a leader that every member copies."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence


def neighbours_of(pairs: Iterable[tuple[int, int]]) -> dict[int, set[int]]:
    neighbours: dict[int, set[int]] = defaultdict(set)
    for one, other in pairs:
        neighbours[one].add(other)
        neighbours[other].add(one)
    return dict(neighbours)


def choose_leaders(best_first: Sequence[int], neighbours: Mapping[int, set[int]]) -> dict[int, int]:
    """Each picture's leader: the best one, unless it is all that joins pictures that are not copies of each other."""
    present = set(best_first)
    among = {picture: near & present for picture, near in neighbours.items() if picture in present}
    bridges = {picture for picture, near in among.items() if not _connected(near, among)}
    leaders: dict[int, int] = {}
    for picture in sorted(best_first, key=bridges.__contains__):
        if picture not in leaders:
            for member in (picture, *among.get(picture, ())):
                leaders.setdefault(member, picture)
    return leaders


def _connected(pictures: set[int], neighbours: Mapping[int, set[int]]) -> bool:
    unreached = set(pictures)
    reached = [unreached.pop()] if unreached else []
    while reached and unreached:
        found = neighbours[reached.pop()] & unreached
        unreached -= found
        reached += found
    return not unreached
