from itertools import count

from hypothesis import given
from hypothesis import strategies as st

from webcars_cli import RerankSettings
from webcars_cli.curate.cut import decide
from webcars_cli.filters import Facts
from webcars_cli.records import Entry, Score

ids = count()


def entry(
    name,
    score,
    category="fox",
    *,
    group=None,
    class_score=0.5,
    excluded=(None, None),
    suggested=(None, 0),
    license=None,
):
    judged = Score(score, class_score, "unrelated", *suggested, 0.0)
    facts = Facts(license, 10)
    return Entry(next(ids), category, f"/{category}/{name}", name, group or name, 100, *excluded, judged, facts)


def outcome(entries, **settings):
    verdicts = decide(entries, RerankSettings(**settings))
    return [(v.entry.category, v.rank, v.entry.sha256, v.belongs, v.reason, v.duplicate_of) for v in verdicts]


def test_a_copy_follows_its_original_and_shares_its_verdict():
    entries = [entry("a", 0.9, group="b"), entry("c", 0.1), entry("b", 0.9), entry("d", 0.1, group="c")]
    assert outcome(entries) == [
        ("fox", 1, "b", True, None, None),
        ("fox", 2, "a", True, "copy", "b"),
        ("fox", 3, "c", False, "unrelated", None),
        ("fox", 4, "d", False, "unrelated", "c"),
    ]


def test_a_picture_under_two_categories_is_kept_where_it_fits_best():
    assert sorted(outcome([entry("a", 0.7), entry("a", 0.9, "red fox"), entry("a", 0.1, "owl")])) == [
        ("fox", 1, "a", True, "copy", "a"),
        ("owl", 1, "a", False, "unrelated", None),
        ("red fox", 1, "a", True, None, None),
    ]


def test_a_picture_in_a_reference_belongs_but_is_not_kept_and_takes_no_top_place():
    entries = [entry("a", 0.9, excluded=("in-reference", "n01.JPEG")), entry("b", 0.8), entry("c", 0.7)]
    assert outcome(entries, top=1) == [
        ("fox", 1, "a", True, "in-reference", "n01.JPEG"),
        ("fox", 2, "b", True, None, None),
        ("fox", 3, "c", True, "beyond-top", None),
    ]


def test_class_score_changes_the_order_and_not_the_cut():
    entries = [entry("a", 0.9, class_score=0.2), entry("b", 0.1, class_score=0.8)]
    assert [row[2:4] for row in outcome(entries, rank_by="class-score")] == [("b", False), ("a", True)]


def test_only_confidently_misfiled_pictures_move():
    entries = [entry("a", 0.01, suggested=("owl", 0.98)), entry("b", 0.02, suggested=("owl", 0.6))]
    assert [row[0] for row in outcome(entries)] == ["fox", "fox"]
    assert outcome(entries, move_misfiled=True) == [
        ("owl", 1, "a", True, None, None),
        ("fox", 1, "b", False, "unrelated", None),
    ]


@given(
    st.dictionaries(st.tuples(st.sampled_from("xyz"), st.sampled_from("abcde")), st.floats(0, 1), min_size=1),
    st.floats(0, 1),
    st.randoms(use_true_random=False),
)
def test_each_photo_that_belongs_is_kept_once_whatever_the_order(scores, threshold, rng):
    entries = [
        entry(photo + copy, score, category, group=photo)
        for (category, photo), score in scores.items()
        for copy in ("", "2")
    ]
    rows = sorted(outcome(entries, threshold=threshold))
    assert sorted(row[2] for row in rows if row[4] is None) == sorted(
        {photo for (_, photo), score in scores.items() if score >= threshold}
    )
    assert sorted(outcome(rng.sample(entries, len(entries)), threshold=threshold)) == rows
