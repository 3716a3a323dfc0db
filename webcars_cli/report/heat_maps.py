"""The report's heat maps: the paper's Figures 2 and 5."""

from functools import partial
from itertools import zip_longest
from pathlib import Path

import numpy as np

from ..choices import Method
from ..classify import load_classifier
from ..errors import ModelError, NotReadyError
from ..imaging.thumbnails import under_heat
from ..progress import Progress
from ..store import gallery
from ..store.files import read_stored
from ..store.gallery import GalleryCard
from ..store.runs import require_training
from ..store.workspace import Workspace

_EACH = 8
_SIDE = 300


def heat_maps(
    workspace: Workspace, rankings: list[list[GalleryCard]], folder: Path, device: str, progress: Progress
) -> tuple[str, list[tuple[str, list[GalleryCard]]]]:
    """Write the maps of some good and some bad images. Return a note, and the images under their titles."""
    trained = require_training(workspace.db)
    if not Method(trained.result["method"]).attends:
        return "This model pools by plain averaging, so it has no attention to show.", []
    best = _in_turns([[card for card in ranking if card.kept] for ranking in rankings])
    worst = _in_turns([[card for card in reversed(ranking) if not card.kept] for ranking in rankings])
    paths = [gallery.stored_path(workspace.db, card.sha256) or "" for card in best + worst]
    if not paths:
        return "There are no pictures to show.", []
    try:
        maps = load_classifier(workspace.root, device=device, progress=progress).heat_maps(workspace.root, paths)
        responses = np.stack(list(progress.track(maps, "Drawing heat maps", len(paths))))
    except (ModelError, NotReadyError) as error:
        progress.warn(f"No heat maps could be drawn. {error}")  # not in the page, since it may name a folder
        return "No heat maps could be drawn, because the model could not be loaded.", []
    (folder / "heat").mkdir()
    for card, path, heat in zip(best + worst, paths, _as_heat(responses), strict=True):
        drawn = read_stored(workspace.root, partial(under_heat, side=_SIDE, heat=heat), path)
        (folder / "heat" / f"{card.sha256[:24]}.jpg").write_bytes(drawn)
    note = (
        "Warm places are where the detector finds signs of a wanted picture, which may be the setting as much as the "
        "subject. A picture is darker the less the detector responds to it."
    )
    return note, [(title, cards) for title, cards in (("Best pictures", best), ("Worst pictures", worst)) if cards]


def _in_turns(lists: list[list[GalleryCard]]) -> list[GalleryCard]:
    return [card for turn in zip_longest(*lists) for card in turn if card][:_EACH]


def _as_heat(responses: np.ndarray) -> np.ndarray:
    """Return each map stretched to its own range and dimmed by its peak, since images differ more than places."""
    low, high = np.quantile(responses, [0.05, 0.98], axis=(1, 2), keepdims=True)
    strength = (high - high.min()) / (np.ptp(high) + 1e-9) if len(responses) > 1 else 1
    return ((responses - low) / (high - low + 1e-9)).clip(0, 1) * (0.3 + 0.7 * strength)
