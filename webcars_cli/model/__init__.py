"""Backbones and the head: the only home of torch."""
