"""Measuring and showing the result: the `report` commands."""

from .accuracy import leak_free_tests
from .audit import audited, measure_audit
from .intervals import Estimate, proportion

__all__ = ["Estimate", "audited", "leak_free_tests", "measure_audit", "proportion"]
