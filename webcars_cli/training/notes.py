"""What `train` tells the user about how it read their crawl and their wishes."""

from collections import defaultdict

from ..ranking.category_flags import wanted_reasons
from ..settings import TrainSettings
from .scoring import Scoring

_LISTED = 5


def training_notes(scoring: Scoring, names: list[str], settings: TrainSettings, unused_examples: int) -> list[str]:
    notes, is_crawled = [], ~scoring.supervision.is_example
    if len(names) == 1:
        notes.append("With one category, pictures cannot be judged against others, and class_score is always 1.")
    if unused_examples and settings.examples:
        notes.append(f"Examples filed under no category of the crawl were not used: {unused_examples:,}.")
    if ruled_out := (scoring.intent.wanted[is_crawled] < 0).sum():
        notes.append(f"Not as your wanted phrases or examples ask: {ruled_out:,} of {is_crawled.sum():,} photos.")
    if scoring.inputs.zero_shot is None:
        notes.append("This backbone reads no text, so names and unwanted phrases were not used.")
    wanting = defaultdict(list)
    for name, kinds in zip(names, wanted_reasons(scoring.posterior), strict=True):
        for kind in kinds:
            wanting[kind].append(name)
    for kind, held in wanting.items():
        listed = ", ".join(held[:_LISTED]) + (f" and {len(held) - _LISTED:,} more" if len(held) > _LISTED else "")
        notes.append(f"'{kind}' describes most of {listed}, so it does not count against pictures there.")
    return notes
