"""Zero-shot scores from a backbone that reads text: for each category's name, and the unwanted phrases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..reasons import Reason
from ..records import WIKI_CATEGORY, Category
from .blocks import as_float32
from .labels import Labels

WANTED = "a photo of a {}"
BUILT_IN = {  # each phrase, and the reason that the manifest gives for it
    "the interior of a {}": Reason.INTERIOR,
    "a close-up of a part of a {}": Reason.CLOSE_UP,
    "the logo of a {}": Reason.LOGO,
    "a drawing of a {}": Reason.DRAWING,
    "a clip art illustration of a {}": Reason.DRAWING,
    "a toy model of a {}": Reason.TOY,
    "a collage of pictures of {}": Reason.COLLAGE,
    "a page of text about {}": Reason.TEXT,
    "an advertisement for {}": Reason.ADVERT,
}
USERS_HEAD_START = 2.0  # logits: a built-in phrase is a guess at what is unwanted, and the user's is not
USUAL_MARGIN = -4.0  # logits: where an ordinary good photo stands against a phrase that does not describe it
NO_MATCH = -1.0  # the least margin: below it, matching the phrases even less says nothing more


@dataclass(frozen=True)
class ZeroShot:
    name_vectors: np.ndarray  # (categories, dimensions)
    own_name: np.ndarray  # the logit of each image's own category's name
    margin: np.ndarray  # by how many logits the unwanted phrases beat the image's own name
    reasons: np.ndarray  # the best-matching phrase's, for each image
    wanted_reasons: list[list[str]]  # for each category, the built-in reasons that describe most of it


def match_phrases(
    pooled: np.ndarray,
    labelled: Labels,
    categories: Sequence[Category],
    users_phrases: Sequence[str],
    use_built_in: bool,
    embed: Callable[[Sequence[str]], np.ndarray],
) -> ZeroShot:
    phrases = {**(BUILT_IN if use_built_in else {}), **dict.fromkeys(users_phrases, Reason.UNWANTED)}
    reasons = np.array([*phrases.values(), Reason.ATYPICAL])
    texts = [phrase.replace("{}", _subject(category)) for category in categories for phrase in (WANTED, *phrases)]
    vectors = embed(texts).reshape(len(categories), 1 + len(phrases), -1)

    margins = np.full((len(pooled), len(reasons)), NO_MATCH)
    built_in = reasons[:-1] != Reason.UNWANTED
    own_name, wanted_reasons = np.empty(len(pooled), np.float32), []
    for label, rows in enumerate(labelled.members):
        logits = as_float32(pooled[rows]) @ vectors[label].T
        own_name[rows] = logits[:, 0]
        raw = logits[:, 1:] - logits[:, :1]
        usual = np.median(raw, axis=0)
        # A built-in phrase must stand out within the category, and steps aside if it describes most of it.
        kinds = set(reasons[:-1][built_in & (usual > 0)].tolist())
        adjusted = raw + np.where(built_in, -(usual - USUAL_MARGIN).clip(min=0), USERS_HEAD_START)
        margins[rows, :-1] = np.where(np.isin(reasons[:-1], list(kinds)), -np.inf, adjusted)
        wanted_reasons.append(sorted(kinds))
    margin, best = np.logaddexp.reduce(margins, axis=1), reasons[margins.argmax(axis=1)]
    return ZeroShot(vectors[:, 0], own_name, margin, best, wanted_reasons)


def _subject(category: Category) -> str:
    name = category.name.removeprefix(WIKI_CATEGORY).replace("_", " ")  # as folder names spell spaces
    return f"{name}, {category.description}" if category.description else name
