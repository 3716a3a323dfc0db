"""From scores and marks to verdicts: `rerank` and `review`."""

from .rerank import ensure_cut, last_cut, on_current_verdicts

__all__ = ["ensure_cut", "last_cut", "on_current_verdicts"]
