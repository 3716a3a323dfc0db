"""Pictures that the user already has, however they are laid out or packed."""

from .dispatch import holds_images, read_dataset
from .offering import IN_MEMORY, Offering, Packed, Request

__all__ = ["IN_MEMORY", "Offering", "Packed", "Request", "holds_images", "read_dataset"]
