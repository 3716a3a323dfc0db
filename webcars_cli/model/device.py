"""Where the model runs, at which precision, and what that device cannot do."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ..choices import Precision
from ..errors import ModelError
from ..parallel import CORES
from ..progress import SILENT, Progress


def choose_device(name: str, progress: Progress = SILENT) -> torch.device:
    if torch.get_num_threads() > CORES:  # torch counts the machine's cores, not a container's share of them
        torch.set_num_threads(CORES)
    if is_auto := name.lower() == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.device(name.lower())
    except RuntimeError as error:
        raise ModelError(f"'{name}' is not a device. Use auto, cpu, cuda, cuda:N or mps.") from error
    if device.type == "cuda" and device.index is None and "LOCAL_RANK" in os.environ:
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))  # under torchrun, a GPU each
    counts = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    if (device.index or 0) >= counts.get(device.type, 0):
        raise ModelError(f"There is no '{name}' device here. Leave out --device to use the best there is.")
    if fault := _fault_of(device):
        cause = f"PyTorch {torch.__version__} cannot run on this GPU ({fault}). A build that supports it could."
        if not is_auto:
            raise ModelError(f"{cause} Or use --device cpu.")
        progress.warn(f"{cause} Using the CPU.")
        return torch.device("cpu")
    if device.type == "cuda" and device.index is not None:
        torch.cuda.set_device(device)
    return device


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Limit torch to one thread. Its threads busy-wait between small products, which is ruinous under load."""
    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(usual)


def fastest_precision(device: torch.device) -> torch.dtype:
    """Return half precision where the hardware has it. Emulated, it is several times slower than float32."""
    if device.type == "cpu":
        return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    return torch.float16


def training_precision(device: torch.device, precision: Precision) -> torch.dtype:
    """Return bfloat16 where the hardware has it. Older CUDA cards get float16, which needs loss scaling."""
    if precision is Precision.FULL or device.type == "mps":
        return torch.float32
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return fastest_precision(device)


def memory_format(device: torch.device) -> torch.memory_format:
    """Return channels-last, which is faster, except on MPS, where it gives wrong gradients in some releases."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last


def can_compile(device: torch.device) -> bool:
    """Return whether a backward pass compiles, which is the first step to need a C compiler."""
    try:
        with torch._dynamo.config.patch(suppress_errors=False):
            torch.compile(lambda x: x.sin().sum())(torch.ones(8, device=device, requires_grad=True)).backward()
    except Exception:  # Dynamo, Inductor and Triton each raise their own
        return False
    return True


def _fault_of(device: torch.device) -> str | None:
    """Return why a GPU cannot run a kernel, if it cannot. One too old for the wheel is listed all the same."""
    if device.type != "cpu":
        try:
            torch.ones(1, device=device).add_(1).item()
        except RuntimeError as error:
            return str(error).partition("\n")[0]
    return None
