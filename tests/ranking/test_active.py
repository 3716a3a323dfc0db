"""Learning from answers, on a made-up crawl whose junk the score cannot know: a look that one picture in five has."""

from dataclasses import replace

import numpy as np
import pytest
from embeddings import posterior_of, unit
from hypothesis import given, settings
from hypothesis import strategies as st

from webcars_cli.ranking import fitted
from webcars_cli.ranking.active.features import answer_features
from webcars_cli.ranking.active.learner import Answers, Learner
from webcars_cli.ranking.active.questions import choose_questions
from webcars_cli.ranking.intent import example_odds
from webcars_cli.ranking.kinds import cluster

ROWS = np.arange(600)
LABELS, HAS_LOOK, NO_EXAMPLES = ROWS // 150, ROWS % 5 == 0, ROWS < 0
RNG = np.random.default_rng(0)
CENTRES = unit(RNG.normal(size=(5, 64)))
POOLED = unit(CENTRES[LABELS] + 0.4 * HAS_LOOK[:, None] * CENTRES[4] + 0.05 * RNG.normal(size=(600, 64)))
POSTERIOR = posterior_of(POOLED, LABELS)
FEATURES = answer_features(POSTERIOR, POSTERIOR.scores, NO_EXAMPLES, fitted.load().learner)


def learner(rows, good=None, weights=1.0):
    rows = np.array(rows, int)
    good = ~HAS_LOOK[rows] if good is None else np.broadcast_to(good, len(rows))
    return Learner(FEATURES, Answers(rows, good, np.broadcast_to(weights, len(rows))))


def wrong(taught):
    return np.mean((taught.scores() >= 0.5) == HAS_LOOK)


def questioned(count, among=ROWS):
    asked = np.arange(0)
    while len(asked) < count:
        asked = np.r_[asked, choose_questions(learner(asked), np.setdiff1d(among, asked), 5, 0.5)]
    return asked


def test_without_answers_the_scores_are_those_of_training():
    assert learner([]).scores() == pytest.approx(POSTERIOR.scores, abs=1e-5)


def test_twenty_answers_teach_the_look_and_survive_a_slip():
    asked = questioned(20)
    assert (wrong(learner([])) > 0.1, wrong(learner(asked)) < 0.02) == (True, True)
    assert wrong(learner(asked, HAS_LOOK[asked] == (np.arange(20) == 7))) < 0.04


def test_answers_about_one_category_carry_to_the_others():
    assert wrong(learner(questioned(20, ROWS[LABELS == 0]))) < 0.05


def test_drops_with_no_keeps_take_their_kind_and_not_everything():
    belongs = learner(np.flatnonzero(HAS_LOOK)[::4]).scores() >= 0.5
    assert (belongs[HAS_LOOK].mean() < 0.2, belongs[~HAS_LOOK].mean() > 0.98) == (True, True)


def test_confirming_what_is_dropped_already_drops_little_else():
    features = replace(FEATURES, prior=np.where(HAS_LOOK, -1.0, 1.0))
    confirmed = np.flatnonzero(HAS_LOOK)[::3]
    scores = Learner(features, Answers(confirmed, confirmed < 0, np.ones(len(confirmed)))).scores()
    assert np.mean(scores[~HAS_LOOK] < 0.5) < 0.02


def test_rescues_alone_cost_nothing_that_was_kept():
    features, rescued = replace(FEATURES, prior=np.where(HAS_LOOK, -4.0, 2.0)), np.flatnonzero(HAS_LOOK)[::8]
    assert (Learner(features, Answers(rescued, rescued >= 0, np.ones(len(rescued)))).scores()[~HAS_LOOK] >= 0.5).all()


def test_a_large_group_mark_does_not_swamp_single_answers():
    asked = questioned(20)
    group = np.setdiff1d(ROWS[:400], asked)  # kept without a look, the junk among them too
    taught = learner(
        np.r_[asked, group],
        np.r_[~HAS_LOOK[asked], group >= 0],
        np.r_[np.ones(20), np.full(len(group), 5 / len(group))],
    )
    assert np.mean(taught.scores()[400:][HAS_LOOK[400:]] < 0.5) > 0.7


@settings(max_examples=15)
@given(st.dictionaries(st.integers(0, 599), st.booleans(), max_size=80), st.integers(1, 200), st.floats(0, 1))
def test_any_answers_in_any_order_give_the_same_probabilities_and_new_questions(answers, count, threshold):
    rows, good = list(answers), np.array(list(answers.values()), bool)
    taught = learner(rows, good)
    assert np.array_equal(taught.scores(), learner(rows[::-1], good[::-1]).scores())
    assert ((taught.scores() >= 0) & (taught.scores() <= 1)).all()
    questions = choose_questions(taught, np.setdiff1d(ROWS, rows), count, threshold)
    assert len(set(questions) - set(rows)) == count


def test_examples_of_what_is_dropped_ask_for_it_in_every_category_and_usual_ones_rule_out_nothing():
    scores = np.where(HAS_LOOK, 0.1, 0.9)
    odds = example_odds(POOLED, POSTERIOR.inputs.labelled, np.isin(ROWS, [0, 5, 10]), scores)
    assert np.mean((odds > 0) != HAS_LOOK) < 0.01
    assert (example_odds(POOLED, POSTERIOR.inputs.labelled, np.isin(ROWS, [1, 2, 3]), scores) == np.inf).all()


def test_no_cluster_mixes_the_look_with_the_rest():
    clusters = cluster(FEATURES.directions)
    shares = np.bincount(clusters, HAS_LOOK) / np.bincount(clusters)
    assert np.minimum(shares, 1 - shares).max() < 0.1
