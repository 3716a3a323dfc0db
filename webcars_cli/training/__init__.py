"""Scoring every image and fitting the classifier: `train` and `predict`. Importing this loads torch."""

from .classifier import load_classifier
from .embed import embed_stored
from .experiment_trials import TrialRunner
from .finetune import remove_scratch
from .planted_noise import rank_planted_noise

__all__ = ["TrialRunner", "embed_stored", "load_classifier", "rank_planted_noise", "remove_scratch"]
