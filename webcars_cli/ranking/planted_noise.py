"""The paper's protocol for measuring a ranking without verdicts: plant wrong images in clean categories."""

from dataclasses import dataclass

import numpy as np

from .labelled import rows_by_label


@dataclass(frozen=True)
class Planted:
    pictures: np.ndarray  # indices into the clean images followed by the outsiders
    labels: np.ndarray
    good: np.ndarray


def plant_noise(labels: np.ndarray, outsiders: int, share: float, rng: np.random.Generator) -> Planted:
    """Replace `share` of each category: half by outsiders and half by other categories' images.

    Where one kind runs short the other makes up for it. No image appears twice.
    """
    members = rows_by_label(labels).values()
    places = rng.permutation(np.concatenate([rng.permutation(m)[: round(share * len(m))] for m in members]))
    images = np.arange(len(labels))
    outside = list(len(labels) + rng.permutation(outsiders))

    # The displaced images are the supply of misfiled ones.
    supply = list(rng.permutation(places))
    for turn, place in enumerate(places):
        wants_outsider = bool(outside) and turn % 2 == 0
        donors = (i for i in reversed(range(len(supply))) if labels[supply[i]] != labels[place])
        donor = None if wants_outsider or len(members) == 1 else next(donors, None)
        if donor is not None:
            images[place] = supply.pop(donor)
        elif outside:
            images[place] = outside.pop()
        else:
            images[place] = -1
    # A place left unfilled gets its own image back, unless that one now stands elsewhere.
    unfilled = np.flatnonzero(images == -1)
    returning = unfilled[~np.isin(unfilled, images)]
    images[returning] = returning
    filled = np.flatnonzero(images != -1)
    return Planted(images[filled], labels[filled], good=images[filled] == filled)
