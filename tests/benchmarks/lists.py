"""The lists with verdicts, and the limits that the default has to keep on them."""

from webcars_cli.readers.judgements import read_judgements

SUBJECTS = tuple(
    f"{name}/list" for name in ("web-sports", "web-pokemon", "web-mushrooms", "web-oak-leaves", "flickr-dishes")
)
LIMITS = {  # per cent of wrong verdicts
    **{"web-classic-cars/list": 4.0, "web-modern-cars/list": 2.5, "web-vegetables/list": 9.5, "cifar10n/worst": 12.5},
    **{"cars/clean": 0.7, "cars/paper-20": 1.0, "cars/paper-40": 1.0, "cars/paper-60": 1.0},
    **{"cars/lookalike-40": 4.0, "cars/unnamed-40": 5.0},
}
LISTS = (*SUBJECTS, *LIMITS)


def data_set(name):
    """Lists in one folder share their photos, so they are left out together."""
    return name.partition("/")[0]


def read_truth(listing):
    """True for good, False for bad and None for unsure, by (category, origin)."""
    return {(judgement.category, judgement.origin): judgement.good for judgement in read_judgements(listing)}
