"""Scoring every image and fitting the classifier: `train`, and a student of it. Importing this loads torch."""

from .experiment_trials import TrialRunner
from .finetune import remove_scratch
from .planted_noise import rank_planted_noise
from .student import Student, train_student

__all__ = ["Student", "TrialRunner", "rank_planted_noise", "remove_scratch", "train_student"]
