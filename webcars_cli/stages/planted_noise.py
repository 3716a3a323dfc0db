"""Ranking a copy of the kept pictures after planting noise in it. The manifest is not touched."""

from dataclasses import dataclass, replace

import numpy as np

from ..progress import Progress
from ..ranking.labelled import Labelled
from ..ranking.planting import plant_noise
from ..settings import TrainSettings
from ..store import candidates, manifest, scores
from ..store.runs import require_training
from ..store.workspace import Workspace
from .embed import Embedder
from .scoring import Guidance, Scoring

NOISE_SHARE = 0.4
SAMPLE = 30_000  # pictures in all, shared among the categories
LEAST_SAMPLE = 30  # in each


@dataclass(frozen=True)
class Trial:
    categories: list[str]
    good: np.ndarray
    rankings: dict[str, np.ndarray]


def rank_planted_noise(workspace: Workspace, seed: int, device: str, progress: Progress) -> Trial | None:
    """None if there is nothing to plant."""
    db = workspace.db
    kept = manifest.kept_photos(db, each_at_most=max(LEAST_SAMPLE, SAMPLE // len(candidates.list_categories(db))))
    if not kept:
        return None
    outsiders = dict(scores.mined_negatives(db, SAMPLE)) | candidates.negative_files(db)
    files = [(photo.sha256, photo.path) for photo in kept] + list(outsiders.items())
    categories, labels = scores.label_photos(db, kept)
    planted = plant_noise(np.array(labels), len(outsiders), NOISE_SHARE, np.random.default_rng(seed))
    if planted.good.all():
        return None

    settings = replace(TrainSettings(**require_training(db).settings), device=device)
    embedder = Embedder(settings, progress)
    labelled = Labelled(planted.labels, planted.pictures)
    features = embedder.pictures(workspace.root, [files[picture] for picture in planted.pictures])
    scoring = Scoring(features, labelled, categories, Guidance.none(len(features)), settings, embedder, progress)
    scoring.judge_by_heads()
    rankings = {"score": scoring.belief.scores, "class_score": scoring.judged.probabilities(labelled.labels)}
    return Trial([categories[label].name for label in planted.labels], planted.good, rankings)
