"""Decoding images, hashing them, and removing their private metadata."""
