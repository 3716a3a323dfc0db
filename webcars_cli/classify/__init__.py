"""The trained classifier: `predict`, and its file. Nothing here loads torch until it is needed."""

from .classifier import Classifier, SavedClassifier, load_classifier, read_classifier
from .frozen_model import FrozenModel

__all__ = ["Classifier", "FrozenModel", "SavedClassifier", "load_classifier", "read_classifier"]
