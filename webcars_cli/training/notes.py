"""What `train` tells the user about how it read their crawl and their wishes."""

from collections import defaultdict

import numpy as np

from ..ranking.category_flags import wanted_reasons
from .scoring import Scoring

_LISTED = 5


def training_notes(scoring: Scoring, names: list[str], stray_examples: list[str]) -> list[str]:
    """`stray_examples` are the categories that have examples and no crawl."""
    notes, is_crawled = [], ~scoring.supervision.is_example
    if len(names) == 1:
        notes.append("With one category, pictures cannot be judged against others, and class_score is always 1.")
    if held_out := (known := scoring.supervision).held_out.sum():
        notes.append(f"Scored and not learnt from, being in the val or test split: {held_out:,} photos.")
        is_untaught = scoring.inputs.labelled.totals(is_crawled & ~known.held_out) == 0
        if untaught := [name for name, lacking in zip(names, is_untaught, strict=True) if lacking]:
            notes.append(f"The train split has no picture of {_listed(untaught)}.")
    if stray_examples:
        notes.append(f"The examples under {_listed(stray_examples)} were not used: the crawl has no such category.")
    if ruled_out := (scoring.intent.wanted[is_crawled] < 0).sum():
        notes.append(f"Not as your wanted phrases or examples ask: {ruled_out:,} of {is_crawled.sum():,} photos.")
        is_free = scoring.inputs.labelled.totals(np.isfinite(scoring.intent.wanted)) == 0
        if free := [name for name, unchanged in zip(names, is_free, strict=True) if unchanged]:
            notes.append(f"The examples did not narrow {_listed(free)}. To do that, give some for each.")
    if scoring.inputs.zero_shot is None:
        notes.append("This backbone reads no text, so names and unwanted phrases were not used, nor watermarks found.")
    wanting = defaultdict(list)
    for name, kinds in zip(names, wanted_reasons(scoring.posterior), strict=True):
        for kind in kinds:
            wanting[kind].append(name)
    for kind, held in wanting.items():
        notes.append(f"'{kind}' describes most of {_listed(held)}, so it does not count against pictures there.")
    return notes


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else "")
