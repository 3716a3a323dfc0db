"""From a workspace's images to their scores and a classifier, with the backbone frozen or fine-tuned."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sqlite_utils import Database

from ..choices import Purpose, Role, Sampling
from ..classify import Classifier, FrozenModel
from ..embedding.embed import Embedder
from ..errors import InputError
from ..model.finetune_model import FinetuneModel
from ..model.sampling import TrainingData
from ..model.tensors import as_arrays
from ..progress import Progress
from ..ranking import CONFIDENT, fitted
from ..ranking.active.features import AnswerFeatures, answer_features
from ..ranking.active.learner import Answers, Learner
from ..ranking.labels import Labels
from ..ranking.outlier_fitting import fit_outlier_detector
from ..ranking.outliers import OutlierDetector
from ..readers.rows import known_spelling
from ..reasons import Reason
from ..records import Epoch
from ..settings import TrainSettings
from ..store import candidates, scores
from ..store.flaws import flaws_by_image
from ..store.marks import current_marks
from ..store.workspace import Workspace
from .finetune import Finetuner, FinetuneRun
from .heads import HeadTrainer
from .negatives_and_marks import Supervision
from .scoring import Predict, Scoring, cross_validate, rescore, score_with_heads, score_without_model


@dataclass(frozen=True)
class TrainingSet:
    copy_groups: list[scores.CopyGroup]  # of the crawl; the rows of the user's examples follow them
    names: list[str]
    files: list[tuple[str, str]]  # (sha256, stored path) of the groups' leaders, the examples, and the user's negatives
    scoring: Scoring
    stray_examples: list[str]  # the names that examples are filed under, and no image of the crawl


class Fitted(NamedTuple):
    scoring: Scoring
    features: AnswerFeatures
    classifier: Classifier
    history: list[Epoch]


def load_training_set(workspace: Workspace, settings: TrainSettings, embedder: Embedder) -> TrainingSet:
    """Return the workspace's copy groups, embedded and scored without a model."""
    db, marks = workspace.db, current_marks(workspace.db, Purpose.REVIEW)
    copy_groups = scores.training_copy_groups(db)
    examples, strays = _examples(db, {group.category for group in copy_groups}) if settings.examples else ([], [])
    rows = [*copy_groups, *examples]
    files = [*(copy_group.file for copy_group in rows), *candidates.negative_files(db).items()]
    categories, labels = scores.label_copy_groups(db, rows)
    known, label_of = Supervision.unmarked(len(rows)), {c.name: label for label, c in enumerate(categories)}
    # Examples were not checked against the test set, so the classifier must not see them.
    known.is_example[len(copy_groups) :], known.trainable[len(copy_groups) :] = True, False
    flaws = flaws_by_image(db)
    taught = {group.category for group in copy_groups if not group.held_in}
    for row, copy_group in enumerate(copy_groups):
        known.held_out[row] = bool(copy_group.held_in and taught)  # with no train split, there is nothing else
        known.is_flawed[row] = any(flaw != Reason.WATERMARK for flaw in flaws.get(copy_group.sha256, ()))
        # A category with no training side has only its own images to be scored by.
        if copy_group.excluded or (copy_group.held_in and copy_group.category in taught):
            known.trainable[row] = False
        elif (mark := marks.get((copy_group.category, copy_group.sha256))) and mark.good is not None:
            known.marks[row], known.moved_to[row] = mark.good, label_of.get(mark.moved_to or "", -1)
            known.mark_weights[row] = mark.weight
    labelled = Labels(np.array(labels), np.array([copy_group.sha256 for copy_group in rows], "S64"))
    known.is_flawed[(2 * labelled.totals(known.is_flawed) > labelled.sizes)[labelled.labels]] = (
        False  # there it is usual
    )
    features = embedder.embed_images(workspace.root, files)
    scoring = score_without_model(features, labelled, categories, known, settings, embedder)
    return TrainingSet(copy_groups, list(label_of), files, scoring, strays)


def _examples(db: Database, names: set[str]) -> tuple[list[scores.CopyGroup], list[str]]:
    stored = candidates.stored_images(db, Role.EXAMPLE)
    named = [scores.CopyGroup(known_spelling(name, names), sha256, path, None) for name, sha256, path in stored]
    return [one for one in named if one.category in names], sorted({one.category for one in named} - names)


def fit_frozen(given: TrainingSet, settings: TrainSettings, embedder: Embedder, progress: Progress) -> Fitted:
    """Return held-out scores, and a final head that learns from what they say."""
    scoring = score_with_heads(given.scoring, settings, rng := np.random.default_rng(settings.seed), progress)
    features, heads, known = _answer_features(scoring), scoring.heads, scoring.supervision
    data = _by_score(scoring, features)
    if known.held_out.any():  # not even the whitening may see them
        heads = HeadTrainer(heads.features, np.flatnonzero(~known.held_out), embedder.backbone.device)
    with progress.task("Fitting the classifier", 1, "heads") as advance:
        head = as_arrays(heads.fit(data, settings, rng).state_dict())
        advance(1)
    model = FrozenModel(embedder.backbone, heads.whitening, head, settings.method.attends, _zero_shot_weights(scoring))
    outliers = _outlier_detector(scoring, lambda rows: model.predict_features(heads.features[rows]))
    return Fitted(scoring, features, Classifier(given.names, model, outliers, embedder), [])


def fit_finetuned(
    root: Path, given: TrainingSet, settings: TrainSettings, embedder: Embedder, progress: Progress
) -> Fitted:
    scoring, finetuner = given.scoring, Finetuner(root, given.files, embedder.backbone.weights, progress)
    known, rng = scoring.supervision, np.random.default_rng(settings.seed)
    data = known.training_data(scoring.inputs.labelled, weights := np.ones(len(scoring.scores)), ~known.held_out)
    if settings.sampling is Sampling.SCORE:
        with_heads = score_with_heads(scoring, settings, rng, progress)
        data, weights = _by_score(with_heads, _answer_features(with_heads)), with_heads.scores

    def tune(data: TrainingData) -> FinetuneRun:
        if not data.weights.any():
            raise InputError("There are too few pictures to fine-tune on. Add some, or lower --folds.")
        return finetuner.fit(data, settings)

    def fit(data: TrainingData) -> Predict:
        return partial(finetuner.predict, (final if settings.folds == 1 else tune(data)).model)

    final = tune(data)
    assert isinstance(final.model, FinetuneModel)
    scoring = rescore(scoring, cross_validate(scoring, fit, settings.folds, weights, rng, progress))
    outliers = _outlier_detector(scoring, partial(finetuner.predict, final.model))
    return Fitted(
        scoring, _answer_features(scoring), Classifier(given.names, final.model, outliers, embedder), final.history
    )


def _by_score(scoring: Scoring, features: AnswerFeatures) -> TrainingData:
    """Return the images weighted by their taught scores. One that is clearly misfiled teaches its true category."""
    posterior, known = scoring.posterior, scoring.supervision
    marked = np.flatnonzero(~np.isnan(known.marks))
    taught = Learner(features, Answers(marked, known.marks[marked] == 1, known.mark_weights[marked])).scores()
    misfiled = (posterior.suggested_scores >= CONFIDENT) & np.isnan(known.marks)
    weights = np.where(misfiled, posterior.suggested_scores, taught)
    data = known.training_data(scoring.inputs.labelled, weights, ~known.held_out)
    return replace(data, labels=np.where(misfiled, posterior.best_other, data.labels))


def _answer_features(scoring: Scoring) -> AnswerFeatures:
    return answer_features(scoring.posterior, scoring.scores, scoring.supervision.is_example, fitted.load().learner)


def _outlier_detector(scoring: Scoring, predict: Predict) -> OutlierDetector:
    weights, detects = scoring.scores * scoring.supervision.counted + 1e-3, scoring.supervision.regularise
    return fit_outlier_detector(predict, scoring.inputs.labelled, weights, detects=detects)


def _zero_shot_weights(scoring: Scoring) -> np.ndarray:
    """Return the names as a linear classifier, scaled to count beside the head as far as they proved right."""
    inputs, inverse_temperatures = scoring.inputs, scoring.posterior.source.class_odds.inverse_temperatures
    if inputs.zero_shot is None:
        return np.zeros((inputs.labelled.n_classes, inputs.pooled.shape[1]), np.float32)
    return inputs.zero_shot.name_vectors * (inverse_temperatures["names"] / (inverse_temperatures["head"] or 1))
