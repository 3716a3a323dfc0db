"""Backbones, the head and its training, in torch."""
