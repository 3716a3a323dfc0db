"""The paper's protocol for measuring a ranking without verdicts: plant wrong images in clean categories."""

from dataclasses import dataclass

import numpy as np

from .labels import rows_by_label


@dataclass(frozen=True)
class Planted:
    indices: np.ndarray  # indices into the clean images followed by the outsiders
    labels: np.ndarray
    good: np.ndarray


def plant_noise(labels: np.ndarray, outsiders: int, share: float, rng: np.random.Generator) -> Planted:
    """Replace `share` of each category: half by outsiders and half by other categories' images.

    Where one kind runs short the other makes up for it. No image appears twice.
    """
    members = rows_by_label(labels).values()
    places = rng.permutation(np.concatenate([rng.permutation(m)[: round(share * len(m))] for m in members]))
    indices = np.arange(len(labels))
    outside = list(len(labels) + rng.permutation(outsiders))

    # The displaced images are the supply of misfiled ones.
    supply = list(rng.permutation(places))
    for turn, place in enumerate(places):
        wants_outsider = bool(outside) and turn % 2 == 0
        donors = (i for i in reversed(range(len(supply))) if labels[supply[i]] != labels[place])
        donor = None if wants_outsider or len(members) == 1 else next(donors, None)
        if donor is not None:
            indices[place] = supply.pop(donor)
        elif outside:
            indices[place] = outside.pop()
        else:
            indices[place] = -1
    # A place left unfilled gets its own image back, unless that one now stands elsewhere.
    unfilled = np.flatnonzero(indices == -1)
    returning = unfilled[~np.isin(unfilled, indices)]
    indices[returning] = returning
    filled = np.flatnonzero(indices != -1)
    return Planted(indices[filled], labels[filled], good=indices[filled] == filled)
