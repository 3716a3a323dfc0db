"""What a user should look at before trusting a category's verdicts."""

import numpy as np

from ..flags import Flag
from .class_odds import sample_rows
from .posterior import Posterior

ALIKE = 0.7  # how near to another category's mean, against its own, makes a category hard to tell from it
SCATTERED = 2.2  # times the middle category's spread
UNLIKE_NAME = 5.0  # logits by which its images fit their name less than the middle category's do


def wanted_reasons(posterior: Posterior) -> list[list[str]]:
    """Return for each category the kinds of junk that describe most of it, and are kept there."""
    labelled, junk = posterior.inputs.labelled, posterior.inputs.junk
    is_kept = labelled.totals(posterior.scores * posterior.inputs.eligible) > labelled.sizes / 2
    return [junk.wanted_reasons[label] if junk and kept else [] for label, kept in enumerate(is_kept)]


def category_flags(posterior: Posterior, names: list[str]) -> list[list[str]]:
    inputs, source = posterior.inputs, posterior.source
    labelled, sample = inputs.labelled, sample_rows(inputs.labelled)
    nearness = labelled.membership(posterior.scores)[sample].T @ source.similarity.to_all(sample)
    own = nearness.diagonal().copy()
    np.fill_diagonal(nearness, -np.inf)
    spreads = source.class_medians(source.distances)
    name_fits = source.class_medians(inputs.zero_shot.own_name) if inputs.zero_shot else np.zeros(len(names))
    is_misfiled = posterior.suggested_scores > 0.5
    found = [[Flag.JUNK_IS_WANTED.format(", ".join(kinds))] if kinds else [] for kinds in wanted_reasons(posterior)]
    for label, (notes, rows) in enumerate(zip(found, labelled.members, strict=True)):
        if len(rows) == 1:
            continue
        if is_misfiled[rows].mean() > 0.5:
            homes = np.bincount(posterior.best_other[rows[is_misfiled[rows]]])
            commonest = [names[home] for home in np.argsort(-homes, kind="stable")[:2] if 4 * homes[home] > homes.sum()]
            notes.append(Flag.MISFILED.format(" or ".join(commonest) or "other categories"))
        elif name_fits[label] < np.median(name_fits) - UNLIKE_NAME:
            notes.append(Flag.UNLIKE_NAME.value)
        elif spreads[label] - np.median(spreads) > np.log(SCATTERED):
            notes.append(Flag.SCATTERED.value)
        elif nearness[label].max() > ALIKE * own[label] > 0:
            notes.append(Flag.ALIKE.format(names[nearness[label].argmax()]))
    return found
