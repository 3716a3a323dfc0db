"""The score's parts on made-up embeddings, where the truth is known."""

import numpy as np
import pytest

from webcars_cli.model.sampling import GroupSampler
from webcars_cli.ranking.labels import CentroidSimilarity, Labels
from webcars_cli.ranking.posterior import fit_mixture, warnings
from webcars_cli.ranking.relevance_feedback import apply_marks
from webcars_cli.ranking.signals import SignalInputs, initial_scores
from webcars_cli.ranking.whitening import fit_whitening
from webcars_cli.records import Features


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def score(subjects, labels):
    """Score pictures that scatter round one direction for each subject; subject -1 is a new one each time."""
    rng = np.random.default_rng(0)
    centres = unit(rng.normal(size=(subjects.max() + 1, 64)))
    shown = np.where(subjects[:, None] < 0, unit(rng.normal(size=(len(labels), 64))), centres[subjects])
    features = Features(unit(shown + 0.07 * rng.normal(size=shown.shape)), np.zeros((len(labels), 1, 1)))
    whitened = fit_whitening(features).apply(features.pooled)
    inputs = SignalInputs(Labels(labels, np.arange(len(labels))), features.pooled, whitened, None)
    return inputs, fit_mixture(inputs, initial_scores(inputs), np.ones(len(labels), bool), rounds=6)


@pytest.mark.parametrize("noise", [0, 0.2, 0.6])
@pytest.mark.parametrize("categories", [1, 5, 100])
def test_the_cut_needs_no_tuning_for_the_noise_or_the_number_of_categories(categories, noise):
    labels = np.repeat(np.arange(categories), 50)
    place = np.arange(len(labels)) % 50 / 50
    misfiled = (labels + 1 + np.arange(len(labels)) % max(categories - 1, 1)) % categories if categories > 1 else -1
    subjects = np.select([place < noise / 2, place < noise], [misfiled, -1], labels)
    _, posterior = score(subjects, labels)
    assert np.mean((posterior.scores >= 0.5) != (subjects == labels)) <= 0.02
    assert 1 - posterior.scores.mean() == pytest.approx(noise, abs=0.03)


def test_two_names_for_one_subject_keep_their_pictures_and_are_flagged():
    labels = np.repeat(np.arange(5), 40)
    inputs, posterior = score(np.maximum(labels, 1), labels)
    assert np.mean(posterior.scores >= 0.5) > 0.98
    assert warnings(inputs, posterior, list("abcde")) == [["hard to tell from b"], ["hard to tell from a"], [], [], []]


def test_a_category_of_nothing_but_junk_is_flagged():
    labels = np.repeat(np.arange(4), 40)
    inputs, posterior = score(np.where(labels == 0, -1, labels), labels)
    assert warnings(inputs, posterior, list("abcd")) == [["its pictures have little in common"], [], [], []]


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


def test_dropping_a_few_of_a_kind_drops_the_rest_in_every_category_unless_one_was_kept():
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(4), 60)
    is_kind = np.arange(len(labels)) % 6 == 0
    centres = unit(rng.normal(size=(5, 64)))
    pooled = unit(centres[labels] + 0.45 * is_kind[:, None] * centres[4] + 0.05 * rng.normal(size=(len(labels), 64)))
    whitened = fit_whitening(Features(pooled, np.zeros((len(labels), 1, 1)))).apply(pooled)
    inputs = SignalInputs(Labels(labels, np.arange(len(labels))), pooled, whitened, None)
    posterior = fit_mixture(inputs, initial_scores(inputs), np.ones(len(labels), bool), rounds=6)
    assert (posterior.scores[is_kind] >= 0.5).mean() > 0.8
    marks = np.full(len(labels), np.nan)
    marks[[0, 6, 12, 60]] = 0
    dropped = apply_marks(inputs, posterior, marks).scores < 0.5
    assert (dropped[is_kind].mean() > 0.9, dropped[~is_kind].any()) == (True, False)
    marks[[120, 126]] = 1
    assert not apply_marks(inputs, posterior, marks).like_rejected.any()
