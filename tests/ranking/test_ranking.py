import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from webcars_cli.ranking.labels import assign_folds
from webcars_cli.ranking.metrics import precision_by_category
from webcars_cli.ranking.noise_injection import plant_noise


@given(st.lists(st.tuples(st.integers(0, 2), st.booleans(), st.integers(0, 6)), min_size=1, max_size=40))
def test_average_precision_matches_scikit_learn_ties_included(rows):
    labels, good, scores = map(np.array, zip(*rows, strict=True))
    expected = {
        label: average_precision_score(good[labels == label], scores[labels == label])
        for label in set(labels.tolist())
        if len(set(good[labels == label])) == 2
    }
    assert precision_by_category(labels, good, scores) == pytest.approx(expected)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 15)), min_size=1, max_size=40))
def test_copies_share_a_fold(rows):
    labels, groups = map(np.array, zip(*rows, strict=True))
    folds = assign_folds(labels, groups, 5, np.random.default_rng(0))
    assert all(len(set(folds[groups == group])) == 1 for group in groups)


def test_each_category_is_spread_evenly_over_the_folds():
    labels = np.repeat([0, 1], [10, 5])
    folds = assign_folds(labels, np.arange(15), 5, np.random.default_rng(0))
    assert np.bincount(folds[:10]).tolist() == [2] * 5
    assert sorted(folds[10:]) == list(range(5))


@given(st.lists(st.integers(0, 3), min_size=1, max_size=60), st.integers(0, 20), st.integers(0, 9))
def test_planted_pictures_are_really_wrong_and_none_appears_twice(labels, outsiders, seed):
    labels = np.array(labels)
    planted = plant_noise(labels, outsiders, 0.4, np.random.default_rng(seed))
    true_labels = np.concatenate([labels, np.full(outsiders, -1)])[planted.indices]
    assert np.array_equal(planted.good, true_labels == planted.labels)
    assert len(set(planted.indices)) == len(planted.indices)


@pytest.mark.parametrize(("categories", "outsiders", "expected"), [(10, 500, 100), (10, 0, 0), (1, 500, 200)])
def test_noise_is_half_of_each_kind_or_all_of_the_kind_there_is(categories, outsiders, expected):
    planted = plant_noise(np.arange(500) % categories, outsiders, 0.4, np.random.default_rng(0))
    assert (planted.indices >= 500).sum() == expected
    assert 1 - planted.good.mean() == pytest.approx(0.4, abs=0.01)
