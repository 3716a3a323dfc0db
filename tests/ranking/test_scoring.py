"""The score's parts on made-up embeddings, where the truth is known."""

import numpy as np
import pytest
from embeddings import posterior_of, unit

from webcars_cli.model.sampling import GroupSampler
from webcars_cli.ranking import fitted
from webcars_cli.ranking.category_flags import category_flags
from webcars_cli.ranking.labels import CentroidSimilarity, Labels
from webcars_cli.ranking.mixture import KINDS
from webcars_cli.ranking.signals import SignalSource


def score(subjects, labels):
    """Score pictures that scatter round one direction for each subject; subject -1 is a new one each time."""
    rng = np.random.default_rng(0)
    centres = unit(rng.normal(size=(subjects.max() + 1, 64)))
    shown = np.where(subjects[:, None] < 0, unit(rng.normal(size=(len(labels), 64))), centres[subjects])
    return posterior_of(unit(shown + 0.07 * rng.normal(size=shown.shape)), labels)


@pytest.mark.parametrize("noise", [0, 0.2, 0.6])
@pytest.mark.parametrize("categories", [1, 5, 100])
def test_the_cut_needs_no_tuning_for_the_noise_or_the_number_of_categories(categories, noise):
    labels = np.repeat(np.arange(categories), 50)
    place = np.arange(len(labels)) % 50 / 50
    misfiled = (labels + 1 + np.arange(len(labels)) % max(categories - 1, 1)) % categories if categories > 1 else -1
    subjects = np.select([place < noise / 2, place < noise], [misfiled, -1], labels)
    posterior = score(subjects, labels)
    assert np.mean((posterior.scores >= 0.5) != (subjects == labels)) <= 0.02
    assert 1 - posterior.scores.mean() == pytest.approx(noise, abs=0.03)


def test_two_names_for_one_subject_keep_their_pictures_and_are_flagged():
    labels = np.repeat(np.arange(5), 40)
    posterior = score(np.maximum(labels, 1), labels)
    assert np.mean(posterior.scores >= 0.5) > 0.98
    assert category_flags(posterior, list("abcde")) == [["hard to tell from b"], ["hard to tell from a"], [], [], []]


def test_a_category_of_nothing_but_junk_is_flagged():
    labels = np.repeat(np.arange(4), 40)
    posterior = score(np.where(labels == 0, -1, labels), labels)
    assert category_flags(posterior, list("abcd")) == [["its pictures have little in common"], [], [], []]


def test_closeness_leaves_out_the_photo_itself_under_every_category():
    rng = np.random.default_rng(0)
    photos, labels = np.array([0, 1, 2, 0, 3, 4]), np.array([0, 0, 0, 1, 1, 1])
    vectors, weights = unit(rng.normal(size=(5, 8)))[photos], rng.uniform(0.2, 1, 6)
    expected = [
        [vectors[row] @ unit((weights * (labels == label) * (photos != photo)) @ vectors) for label in (0, 1)]
        for row, photo in enumerate(photos)
    ]
    similarity = CentroidSimilarity(Labels(labels, photos), vectors, weights)
    assert similarity.to_all(slice(None)) == pytest.approx(np.array(expected), abs=1e-5)
    assert similarity.to(1 - labels) == pytest.approx(np.array(expected)[range(6), 1 - labels], abs=1e-5)


def test_medians_follow_the_weights():
    labelled = Labels(np.array([1, 0, 0, 0, 1]), np.arange(5))
    assert labelled.medians(np.array([7, 1, 2, 3, 9]), np.array([1, 1, 1, 5, 0.1])).tolist() == [3, 7]


def test_groups_hold_one_category_drawn_uniformly_and_pictures_by_weight():
    labels, weights = np.array([2, 0, 0, 0, 1]), np.array([0.01, 3, 0, 1, 0])
    pictures, drawn = GroupSampler(labels, weights).draw(4000, 3, np.random.default_rng(0))
    assert (labels[pictures] == drawn[:, None]).all()
    assert np.bincount(pictures.ravel(), minlength=5) / 12_000 == pytest.approx([0.5, 0.375, 0, 0.125, 0], abs=0.02)


def test_the_probe_is_a_ridge_regression_that_leaves_each_picture_out():
    rng = np.random.default_rng(0)
    inputs, junk = score(np.arange(40) % 2, np.arange(40) % 2).inputs, rng.random(40)
    whitened, targets = inputs.whitened * inputs.lengths[:, None].astype(float), junk - junk.mean()
    # Whitened, the shrunk covariance is the identity. Leaving a picture out takes its part from that.
    expected = [
        x @ np.linalg.solve(40 * np.eye(64) - np.outer(x, x), whitened.T @ targets - x * target)
        for x, target in zip(whitened, targets, strict=True)
    ]
    assert SignalSource(inputs, np.ones(40), junk).signals.probe == pytest.approx(4 * np.array(expected), abs=0.01)


def test_the_fitted_numbers_name_only_signals_that_their_kind_may_use():
    for weights in fitted.load().rounds:
        assert all(set(weights[kind]) <= {"offset", *signals} for kind, signals in KINDS.items())
