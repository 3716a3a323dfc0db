"""Every number that was fitted to verdicts. `tests/benchmarks/fit.py` writes them to `fitted.json`."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

RoundWeights = dict[str, dict[str, float]]  # for each kind of noise, an offset and a weight for some signals


@dataclass(frozen=True)
class LearnerPrior:
    """How far answers may move the scores: a variance for each block of features, and the trust in the scores."""

    trust: float
    offset: float
    signals: float
    residual: float
    category: float


@dataclass(frozen=True)
class Fitted:
    rounds: list[RoundWeights]  # the last follows the heads
    learner: LearnerPrior

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Fitted":
        return cls(stored["rounds"], LearnerPrior(**stored["learner"]))


@cache
def load() -> Fitted:
    return Fitted.from_json(json.loads((files(__package__) / "fitted.json").read_bytes()))
