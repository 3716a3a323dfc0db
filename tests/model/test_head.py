"""The head against the paper's equations, worked by hand or in plain Python."""

import math

import pytest
import torch

from webcars_cli.choices import AttentionOver
from webcars_cli.model.head import Head, attention, pool, regulariser


def scores_giving(strengths):
    """The `u` whose softplus, plus 0.1, is each strength."""
    return torch.tensor([[[math.log(math.exp(s - 0.1) - 1) for s in row] for row in strengths]])


def test_attention_within_each_picture_gives_pictures_equal_shares():
    weights = attention(scores_giving([[1, 3], [2, 2]]), AttentionOver.PICTURE)
    assert weights.flatten().tolist() == pytest.approx([1 / 8, 3 / 8, 1 / 4, 1 / 4])


def test_attention_over_the_group_can_turn_from_a_whole_picture():
    weights = attention(scores_giving([[6, 3], [0.5, 0.5]]), AttentionOver.GROUP)
    assert weights.flatten().tolist() == pytest.approx([0.6, 0.3, 0.05, 0.05])


def test_attention_with_no_response_anywhere_is_uniform():
    assert attention(torch.full((1, 1, 4), -200.0), AttentionOver.PICTURE).flatten().tolist() == [0.25] * 4


def test_pooling_is_the_weighted_sum_of_both_parts():
    shared = torch.tensor([[[10.0], [20.0]]])
    local = torch.tensor([[[[1.0], [2.0]], [[3.0], [4.0]]]])
    weights = torch.tensor([[[0.1, 0.2], [0.3, 0.4]]])
    assert pool(shared, local, weights)[0].tolist() == pytest.approx([17, 3])


def test_the_regulariser_takes_the_maximum_over_all_pictures_and_positions():
    u = torch.tensor([[[-3, 0.25], [-1, -2]], [[-3, -2], [-4, -1.5]], [[0, 0], [5, 0]]])
    assert regulariser(u, +1).tolist() == [0.75, 2.5, 0]
    assert regulariser(u, -1).tolist() == [1.25, 0, 6]


@pytest.mark.parametrize("over", [None, *AttentionOver])
def test_the_whole_head_matches_a_plain_loop(over):
    torch.manual_seed(0)
    head = Head(shared=3, local=2, categories=4, attention_over=over)
    for parameter in head.parameters():
        torch.nn.init.normal_(parameter)
    shared, local = torch.randn(1, 2, 3), torch.randn(1, 2, 5, 2)

    def linear(layer, x):
        rows = zip(layer.weight.tolist(), layer.bias.tolist(), strict=True)
        return [sum(a * b for a, b in zip(w, x, strict=True)) + bias for w, bias in rows]

    xs = [[shared[0, k].tolist() + patch for patch in local[0, k].tolist()] for k in range(2)]
    s = [[math.log1p(math.exp(linear(head.detector, x)[0])) + 0.1 if over else 1 for x in row] for row in xs]
    totals = [sum(map(sum, s)) if over is AttentionOver.GROUP else 2 * sum(row) for row in s]
    feature = [sum(s[k][p] / totals[k] * xs[k][p][d] for k in range(2) for p in range(5)) for d in range(5)]
    assert head(shared, local)[0][0].tolist() == pytest.approx(linear(head.classifier, feature), abs=1e-5)
