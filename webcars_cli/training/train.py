"""Fitting the model, and giving every training image a held-out score."""

import re
import uuid
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path

from ..choices import Method, Role, Stage
from ..disk import atomic_path
from ..duplicates import dedupe_if_stale
from ..embedding.embed import Embedder
from ..errors import InputError, NotReadyError
from ..imaging.watermark import has_watermark
from ..model.distributed import on_rank_zero
from ..model.memory import explaining_memory
from ..parallel import one_blas_thread
from ..progress import SILENT, Progress
from ..ranking.category_flags import category_flags
from ..records import Epoch
from ..settings import DEFAULT_BACKBONE, TrainSettings
from ..state import freshness
from ..state.damage import repairing, restore
from ..state.remembered import as_flags, load_flags, remembering
from ..store import candidates, flaws, scores
from ..store.runs import record_run
from ..store.workspace import Location, Workspace, open_workspace
from .finetune import remove_scratch
from .fitting import fit_finetuned, fit_frozen, load_training_set
from .notes import training_notes
from .results import score_rows

_OUR_FILE = re.compile(r"\.?[0-9a-f]{32}\.(safetensors|png|partial)")


@dataclass(frozen=True)
class TrainResult:
    method: Method
    backbone: str
    revision: str
    device: str
    model: str  # the classifier's file, relative to the workspace
    features: str  # likewise, the file that answers are learnt from
    photos: int  # copies count once in each category
    embedded: int  # images that were not in the feature cache
    regulariser: bool
    mined_negatives: int
    given_negatives: int
    examples: int
    flags: dict[str, list[str]]  # warnings, by category
    notes: list[str]
    history: list[Epoch]  # of fine-tuning
    plot: Path | None  # of that history


def train(workspace: Location, settings: TrainSettings | None = None, *, progress: Progress = SILENT) -> TrainResult:
    """Dedupe what is unchecked, embed what is not cached, score every image, and save a final classifier.

    With no `settings`, those that the workspace remembers.
    """
    with on_rank_zero(settings.device if settings else TrainSettings.device), open_workspace(workspace) as opened:
        settings = settings or TrainSettings(**load_flags(opened, Stage.TRAIN))
        restore(opened)
        _require_images(opened)
        with remembering(opened, Stage.TRAIN, as_flags(settings)), explaining_memory(), one_blas_thread():
            embedder = Embedder(settings, progress)
            if (settings.wanted or settings.unwanted) and not embedder.backbone.weights.reads_text:
                raise InputError(
                    f"--wanted and --unwanted need a backbone that reads text, and {settings.backbone} does not. "
                    "--reset forgets earlier phrases."
                )
            return repairing(opened, partial(_train, opened, settings, embedder, progress))


def _require_images(workspace: Workspace) -> None:
    if not candidates.has_stored(workspace.db, Role.TRAIN):
        raise NotReadyError(
            "There are no training pictures, or none whole. Run `webcars crawl` or `webcars import`, or bring back "
            "what was removed with `webcars remove --undo`."
        )


def _train(workspace: Workspace, settings: TrainSettings, embedder: Embedder, progress: Progress) -> TrainResult:
    db, root, weights = workspace.db, workspace.root, embedder.backbone.weights
    dedupe_if_stale(workspace, progress)
    _require_images(workspace)  # all may have proved damaged
    # Now, since the review page may save marks and phrases while this runs.
    inputs = freshness.inputs(workspace, Stage.TRAIN) | {"weights": weights.revision, "settings": as_flags(settings)}
    given = load_training_set(workspace, settings, embedder)
    fit = partial(fit_finetuned, root) if settings.finetune else fit_frozen
    (scoring, features, classifier, history), names = fit(given, settings, embedder, progress), given.names
    flags = dict(zip(names, category_flags(scoring.posterior, names), strict=True))
    # A new file name each time: the old model must outlive a kill before the commit.
    model = root / "models" / f"{uuid.uuid4().hex}.safetensors"
    features_file = root / "features" / model.name
    result = TrainResult(
        method=settings.method,
        backbone=weights.name,
        revision=weights.revision,
        device=str(embedder.backbone.device),
        model=model.relative_to(root).as_posix(),
        features=features_file.relative_to(root).as_posix(),
        photos=len(given.copy_groups),
        embedded=embedder.images_embedded,
        regulariser=scoring.supervision.regularise,
        mined_negatives=int(scoring.supervision.mined.sum()),
        given_negatives=len(scoring.supervision.given_negatives),
        examples=int(scoring.supervision.is_example.sum()),
        flags={name: found for name, found in flags.items() if found},
        notes=training_notes(scoring, names, given.stray_examples),
        history=history,
        plot=_plot(history, model.with_suffix(".png")),
    )
    classifier.save(model, settings, weights)
    features.save(features_file)
    rows = list(score_rows(given, scoring, features, settings.unwanted, embedder))
    with db.atomic():
        run_id = record_run(db, Stage.TRAIN, settings, result, inputs)
        scores.replace_scores(db, run_id, rows)
        if weights.name == DEFAULT_BACKBONE:
            marked = compress(given.copy_groups, has_watermark(scoring.inputs.pooled))
            flaws.save_watermarks(db, (copy_group.sha256 for copy_group in marked))
    for path in (*model.parent.iterdir(), *features_file.parent.iterdir()):
        if path.stem != model.stem and _OUR_FILE.fullmatch(path.name):
            path.unlink()
    if settings.finetune:
        remove_scratch(root)
    return result


def _plot(history: list[Epoch], path: Path) -> Path | None:
    if not history:
        return None
    from ..pages.plots import training_curves

    with atomic_path(path) as unfinished:
        unfinished.write_bytes(training_curves(history))
    return path
