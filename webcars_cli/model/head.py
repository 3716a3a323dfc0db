"""The head of "Attend in groups": attention pooling over a group, a classifier, and the regulariser.

The paper's `x` at each position is given in two parts, to save repeating the first:
`shared` (groups, K, D) is the same at every position of an image, and `local` (groups, K, positions, C) is not.
Fine-tuning has no `shared`.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..choices import AttentionOver
from .grid import EPSILON

REGULARISER_WEIGHT = 0.1


def attention(u: Tensor, over: AttentionOver) -> Tensor:
    """Return weights that sum to one in each group, for detector responses `u` (groups, K, positions)."""
    strength = functional.softplus(u) + EPSILON
    if over is AttentionOver.GROUP:
        return strength / strength.sum(dim=(1, 2), keepdim=True)
    return strength / strength.sum(dim=2, keepdim=True) / u.shape[1]


def pool(shared: Tensor | None, local: Tensor, weights: Tensor) -> Tensor:
    """Return each group's feature: the weighted sum of `x` over its images and positions."""
    pooled_local = torch.einsum("gkp,gkpc->gc", weights, local)
    if shared is None:
        return pooled_local
    return torch.cat([torch.einsum("gk,gkd->gd", weights.sum(dim=2), shared), pooled_local], dim=1)


def regulariser(u: Tensor, sign: float | Tensor) -> Tensor:
    """Return each group's hinge on its strongest position; `sign` is +1 for a category and -1 for negatives."""
    return functional.relu(1 - sign * u.amax(dim=(1, 2)))


class Head(nn.Module):
    """With `attention_over` None it pools by plain averaging."""

    def __init__(self, shared: int, local: int, categories: int, attention_over: AttentionOver | None) -> None:
        super().__init__()
        self.attention_over = attention_over
        self.detector = nn.Linear(shared + local, 1)
        self.classifier = nn.Linear(shared + local, categories)
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def detect(self, shared: Tensor | None, local: Tensor) -> Tensor:
        """Return the detector's response `u = w.x + b` at each position."""
        if shared is None:
            return local @ self.detector.weight[0] + self.detector.bias
        for_shared, for_local = self.detector.weight[0].split([shared.shape[-1], local.shape[-1]])
        return (shared @ for_shared).unsqueeze(2) + local @ for_local + self.detector.bias

    def forward(self, shared: Tensor | None, local: Tensor) -> tuple[Tensor, Tensor]:
        """Return each group's logits, and `u`."""
        u = self.detect(shared, local)
        if self.attention_over is None:
            weights = torch.full_like(u, 1 / u[0].numel())
        else:
            weights = attention(u, self.attention_over)
        return self.classifier(pool(shared, local, weights)), u
