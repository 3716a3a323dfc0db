"""Running out of memory, on any device."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import ModelError

# MPS, cuBLAS and the CPU allocator raise a plain `RuntimeError`.
_SIGNS = ("OutOfMemoryError", "out of memory", "ALLOC_FAILED", "can't allocate memory", "Invalid buffer size")


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(sign in f"{type(error).__name__} {error}" for sign in _SIGNS)


@contextmanager
def explaining_memory() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise ModelError("Out of memory. Close other programs that use it, or on a GPU use --device cpu.") from error
