"""From pairs of copies to groups, each with a leader that every member copies."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence


def neighbours_of(pairs: Iterable[tuple[int, int]]) -> dict[int, set[int]]:
    neighbours: dict[int, set[int]] = defaultdict(set)
    for one, other in pairs:
        neighbours[one].add(other)
        neighbours[other].add(one)
    return dict(neighbours)


def connected_groups(pairs: Iterable[tuple[int, int]]) -> dict[int, int]:
    """Return each paired node's connected component, numbered below zero so as not to clash with a node."""
    from scipy.sparse import coo_array, csgraph

    if not (edges := list(pairs)):
        return {}
    nodes = {node for edge in edges for node in edge}
    graph = coo_array(([1] * len(edges), tuple(zip(*edges, strict=True))), shape=(max(nodes) + 1,) * 2)
    components = csgraph.connected_components(graph, directed=False)[1]
    return {node: -1 - int(components[node]) for node in nodes}


def choose_leaders(best_first: Sequence[int], neighbours: Mapping[int, set[int]]) -> dict[int, int]:
    """Return each node's leader: the best, unless it alone joins images that are not copies of each other."""
    present = set(best_first)
    among = {image: near & present for image, near in neighbours.items() if image in present}
    bridges = {image for image, near in among.items() if not _connected(near, among)}
    leaders: dict[int, int] = {}
    for image in sorted(best_first, key=bridges.__contains__):
        if image not in leaders:
            for member in (image, *among.get(image, ())):
                leaders.setdefault(member, image)
    return leaders


def _connected(images: set[int], neighbours: Mapping[int, set[int]]) -> bool:
    unreached = set(images)
    reached = [unreached.pop()] if unreached else []
    while reached and unreached:
        found = neighbours[reached.pop()] & unreached
        unreached -= found
        reached += found
    return not unreached
