"""Finding near copies among fingerprints, and grouping them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import faiss
import numpy as np

from ..progress import SILENT, Progress
from .fingerprint import LONG_BYTES, SHORT_BYTES, UNMIRRORED_VIEWS, VIEWS

SEARCH_BITS = 10  # of 64: proposes a pair
CONFIRM_BITS = 40  # of 256: accepts it

_QUERY_BLOCK = 1024


def nearest_copies(queries: Sequence[bytes], known: Sequence[bytes], progress: Progress = SILENT) -> dict[int, int]:
    """For each query that copies a known picture, the index of the nearest one."""
    farthest_first = sorted(_near_pairs(queries, known, progress), reverse=True)
    return {query: other for _, query, other in farthest_first}


def group_copies(fingerprints: Sequence[bytes], progress: Progress = SILENT) -> list[int]:
    """The index of each picture's group leader. Give the pictures best first.

    Every member is near its leader, so a chain of small edits never joins its two ends.
    """
    first_with: dict[bytes, int] = {}
    for index, value in enumerate(fingerprints):
        first_with.setdefault(value, index)
    distinct, positions = list(first_with), list(first_with.values())

    neighbours: dict[int, set[int]] = defaultdict(set)
    for _, one, other in _near_pairs(distinct, distinct, progress):
        if one != other:
            neighbours[positions[one]].add(positions[other])
            neighbours[positions[other]].add(positions[one])

    leader_of: dict[int, int] = {}
    # Fewest neighbours first: the ends of a chain lead, and among equals the best picture does.
    for index in sorted(positions, key=lambda index: (len(neighbours[index]), index)):
        if index not in leader_of:
            for member in (index, *neighbours[index]):
                leader_of.setdefault(member, index)
    return [leader_of[first_with[value]] for value in fingerprints]


def _near_pairs(queries: Sequence[bytes], known: Sequence[bytes], progress: Progress) -> Iterator[tuple[int, int, int]]:
    """Yield (distance, query index, known index), once for each pair of views that match."""
    if not queries or not known:
        return
    targets = _views(known, UNMIRRORED_VIEWS)
    index = faiss.IndexBinaryFlat(8 * SHORT_BYTES)
    index.add(np.ascontiguousarray(targets[:, :SHORT_BYTES]))
    starts = range(0, len(queries), _QUERY_BLOCK)
    for start in progress.track(starts, "Matching", len(starts), "blocks"):
        views = _views(queries[start : start + _QUERY_BLOCK], VIEWS)
        # faiss leaves out the radius itself.
        limits, _, found = index.range_search(np.ascontiguousarray(views[:, :SHORT_BYTES]), SEARCH_BITS + 1)
        asked = np.repeat(np.arange(len(views)), np.diff(limits).astype(np.int64))
        distances = np.bitwise_count(views[asked, SHORT_BYTES:] ^ targets[found, SHORT_BYTES:]).sum(axis=1)
        near = distances <= CONFIRM_BITS
        yield from zip(
            distances[near].tolist(),
            (start + asked[near] // VIEWS).tolist(),
            (found[near] // UNMIRRORED_VIEWS).tolist(),
            strict=True,
        )


def _views(fingerprints: Sequence[bytes], count: int) -> np.ndarray:
    """The first `count` views of each fingerprint, one a row."""
    width = SHORT_BYTES + LONG_BYTES
    packed = np.frombuffer(b"".join(fingerprints), dtype=np.uint8)
    return packed.reshape(-1, VIEWS, width)[:, :count].reshape(-1, width)
