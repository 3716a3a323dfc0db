"""Ranking a copy of the kept images after planting noise in it. The manifest is not touched."""

from dataclasses import dataclass, replace

import numpy as np

from ..embedding.embed import Embedder
from ..model.memory import explaining_memory
from ..progress import Progress
from ..ranking.labels import Labels
from ..ranking.noise_injection import plant_noise
from ..settings import TrainSettings
from ..store import candidates, manifest, scores
from ..store.runs import require_training
from ..store.workspace import Workspace
from .negatives_and_marks import Supervision
from .scoring import score_with_heads, score_without_model

NOISE_SHARE = 0.4
SAMPLE = 30_000  # images in all, shared among the categories
LEAST_SAMPLE = 30  # in each


@dataclass(frozen=True)
class PlantedRanking:
    categories: list[str]
    good: np.ndarray
    rankings: dict[str, np.ndarray]


@explaining_memory()
def rank_planted_noise(workspace: Workspace, seed: int, device: str, progress: Progress) -> PlantedRanking | None:
    """Return the rankings of a sample with noise planted in it, or None if there is nothing to plant."""
    db = workspace.db
    kept = manifest.kept_copy_groups(db, each_at_most=max(LEAST_SAMPLE, SAMPLE // len(candidates.list_categories(db))))
    if not kept:
        return None
    outsiders = dict(scores.mined_negatives(db, SAMPLE)) | candidates.negative_files(db)
    files = [copy_group.file for copy_group in kept] + list(outsiders.items())
    categories, labels = scores.label_copy_groups(db, kept)
    planted = plant_noise(np.array(labels), len(outsiders), NOISE_SHARE, np.random.default_rng(seed))
    if planted.good.all():
        return None

    settings = replace(TrainSettings(**require_training(db).settings), device=device)
    embedder = Embedder(settings, progress)
    labelled = Labels(planted.labels, planted.indices)
    features = embedder.embed_images(workspace.root, [files[image] for image in planted.indices])
    unmarked = Supervision.unmarked(len(features))
    scoring = score_without_model(features, labelled, categories, unmarked, settings, embedder)
    scoring = score_with_heads(scoring, settings, np.random.default_rng(settings.seed), progress)
    assert scoring.inputs.out_of_fold is not None
    class_scores = scoring.inputs.out_of_fold.probabilities(labelled.labels)
    rankings = {"score": scoring.scores, "class_score": class_scores}
    return PlantedRanking([categories[label].name for label in planted.labels], planted.good, rankings)
