"""The default model at work: the paper's head on a frozen backbone's whitened features, one image a group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..model.grid import EPSILON, POOLED_SCALE, full_grid, pack, unpack
from ..model.tensors import Parts
from ..ranking.blocks import as_float32, blocks
from ..ranking.whitening import Whitening
from ..records import Features, Outputs


class Encoder(Protocol):
    """A `Backbone`, or its 8-bit network alone."""

    @property
    def size(self) -> tuple[int, int]: ...
    def encode_image(self, prepared: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]: ...
    def embed(self, prepared: Sequence[np.ndarray]) -> np.ndarray: ...


@dataclass(frozen=True)
class FrozenModel:
    encoder: Encoder
    whitening: Whitening
    head: dict[str, np.ndarray]  # a `Head`'s weights
    attends: bool
    name_weights: np.ndarray  # (categories, dimensions); names help most where few good images are left

    @property
    def input_size(self) -> tuple[int, int]:
        return self.encoder.size

    def predict(self, prepared: Sequence[np.ndarray]) -> Outputs:
        return self.predict_features(unpack(self.encoder.embed(prepared)))

    def predict_features(self, features: Features) -> Outputs:
        return Outputs.joined(self._predict_block(features[rows]) for rows in blocks(len(features)))

    def attention_map(self, prepared: Sequence[np.ndarray]) -> np.ndarray:
        """Return the detector's response at every position of the full grid, though it learnt from the small one."""
        seen = self.encoder.encode_image(prepared)
        return self.predict_features(Features(unpack(pack(*seen)).pooled, full_grid(seen[1]))).responses

    def tensors(self) -> Parts:
        return {"whitening": vars(self.whitening), "head": self.head, "names": {"weights": self.name_weights}}

    @classmethod
    def from_tensors(cls, encoder: Encoder, parts: Parts, attends: bool) -> "FrozenModel":
        return cls(encoder, Whitening(**parts["whitening"]), parts["head"], attends, parts["names"]["weights"])

    def _predict_block(self, features: Features) -> Outputs:
        """Do as `Head.forward` does, without torch, which takes longer to load than a picture takes to classify."""
        shared = POOLED_SCALE * as_float32(self.whitening.apply(features.pooled)[0])
        local = features.grid.astype(np.float32) - self.whitening.grid_mean
        for_shared, for_local = np.split(self.head["detector.weight"][0], [shared.shape[1]])
        u = (shared @ for_shared)[:, None] + local @ for_local + self.head["detector.bias"]
        strength = np.logaddexp(0, u) + EPSILON if self.attends else np.ones_like(u)
        pooled_local = np.einsum("gp,gpc->gc", strength / strength.sum(axis=1, keepdims=True), local)
        logits = np.hstack([shared, pooled_local]) @ self.head["classifier.weight"].T + self.head["classifier.bias"]
        return Outputs(features.pooled, logits + as_float32(features.pooled) @ self.name_weights.T, u)
