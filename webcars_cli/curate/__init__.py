"""From scores and marks to verdicts: `rerank` and `review`."""

from .rerank import last_cut, on_current_verdicts

__all__ = ["last_cut", "on_current_verdicts"]
