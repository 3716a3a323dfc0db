"""Measuring and showing the result: the `report` commands."""

from .audit import audited, measure_audit

__all__ = ["audited", "measure_audit"]
