"""The manifest and its embeddings, for work of the user's own."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..choices import Stage
from ..errors import NotReadyError
from ..progress import SILENT, Progress
from ..settings import TrainSettings
from ..state.damage import repairing
from ..store.runs import last_run
from ..store.workspace import Location, Workspace, open_workspace

_IN_ORDER = "from manifest order by role != 'train', role, origin, category, sha256"
_TYPES = {
    **dict.fromkeys(("search_rank", "rank", "width", "height"), "int64"),
    **dict.fromkeys(("score", "class_score"), "float64"),
    **dict.fromkeys(("belongs", "kept"), "bool"),
}


def load_manifest(workspace: Location) -> Any:
    """Return the `manifest` view as a `pyarrow.Table`, the training rows first and in the order of their origins."""
    import pyarrow as pa

    with open_workspace(workspace, write=False) as opened:
        rows = opened.db.execute(f"select * {_IN_ORDER}")
        names = [name for name, *_ in rows.description]
        columns = list(zip(*rows, strict=True)) or [()] * len(names)
    return pa.table(
        {name: pa.array(cells).cast(_TYPES.get(name, "string")) for name, cells in zip(names, columns, strict=True)}
    )


def load_embeddings(workspace: Location, *, device: str = "auto", progress: Progress = SILENT) -> np.ndarray:
    """Return a unit-length float32 row for each row of `load_manifest`; NaN where it has no picture, or is removed.

    They are the pretrained backbone's, as the last `train` used it. Any that are not cached are computed now.
    """
    with open_workspace(workspace, write=False) as opened:
        return repairing(opened, partial(_embeddings, opened, device, progress))


def _embeddings(workspace: Workspace, device: str, progress: Progress) -> np.ndarray:
    from ..embedding.embed import Embedder  # loads torch

    rows = workspace.db.execute(f"select iif(reason = 'removed', null, sha256), path {_IN_ORDER}").fetchall()
    trained, stored = last_run(workspace.db, Stage.TRAIN), [row for row in rows if row[0]]
    if not stored:
        raise NotReadyError("There are no pictures to embed. Run `webcars crawl` or `webcars import` first.")
    settings = replace(TrainSettings(**trained.settings if trained else {}), device=device)
    pooled = Embedder(settings, progress).embed_images(workspace.root, stored).pooled
    embeddings = np.full((len(rows), pooled.shape[1]), np.nan, np.float32)
    embeddings[[bool(sha256) for sha256, _ in rows]] = pooled
    return embeddings
