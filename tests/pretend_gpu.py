"""A pretend CUDA device: its tensors are meta tensors that keep their real numbers on the side.

It runs the code that is meant for a GPU, and fails as CUDA would where tensors of two devices meet, or where numpy is
given one of the device's. It shows nothing about kernels, memory or speed.
"""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

_META = torch.device("meta", 1)  # libraries build models on plain `meta`, which must stay empty
aten = torch.ops.aten
_MAY_MIX = (
    aten.copy_.default,
    aten.index.Tensor,
    aten.index_put_.default,
    aten._has_compatible_shallow_copy_type.default,
)
_PRODUCTS = (aten.convolution.default, aten.conv2d.default, aten.convolution_backward.default, aten.linear.default)
_AUTOCAST = (functional.conv2d, functional.linear, functional.scaled_dot_product_attention)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, numbers):
        layout = {"strides": numbers.stride(), "storage_offset": numbers.storage_offset(), "dtype": numbers.dtype}
        with torch.inference_mode(numbers.is_inference()):
            tensor = torch.Tensor._make_wrapper_subclass(cls, numbers.shape, device=_META, **layout)
        tensor.numbers = numbers
        return tensor

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), options=None):
        return _dispatch(function, arguments, options or {})


class _AsCuda(TorchFunctionMode):
    """Lets Python say `cuda` where torch's core sees `meta`."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        asked = getattr(function, "__self__", None)
        if arguments and isinstance(arguments[0], OnDevice) and asked in (torch.Tensor.device, torch.Tensor.is_meta):
            return torch.device("cuda", 0) if asked == torch.Tensor.device else False
        if function is torch.Tensor.tolist:
            arguments = (arguments[0].cpu(),)
        if function is not torch.device:
            arguments, options = tree_map(_as_meta, (arguments, options or {}))
        if function is torch.tensor and options.get("device") == _META:  # it would move its data unseen
            return function(*arguments, **options | {"device": None}).to(_META)
        if function in _AUTOCAST and torch.is_autocast_enabled("cuda"):
            half = torch.get_autocast_dtype("cuda")
            arguments = tree_map_only(OnDevice, lambda tensor: tensor.to(half), arguments)
        return function(*arguments, **options or {})


class _OnTheCpu(TorchDispatchMode):
    operations = 0  # on the device

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        self.operations += bool(types)
        return _dispatch(function, arguments, options or {})


def _as_meta(value):
    return _META if isinstance(value, torch.device) and value.type == "cuda" else value


def _run(function, arguments, options):
    """Products in half precision are worked out in float32 and rounded, as on a GPU. Emulating them is very slow."""
    if function not in _PRODUCTS or len({t.dtype for t in arguments if isinstance(t, torch.Tensor)}) > 1:
        return function(*arguments, **options)
    result = function(*tree_map_only(torch.Tensor, torch.Tensor.float, arguments), **options)
    return tree_map_only(torch.Tensor, lambda tensor: tensor.to(arguments[0].dtype), result)


def _dispatch(function, arguments, options):
    leaves = tree_leaves((arguments, options))
    tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
    is_there = any(isinstance(tensor, OnDevice) for tensor in tensors)
    target = next((leaf for leaf in leaves if isinstance(leaf, torch.device)), None)
    if not is_there and target != _META:
        return function(*arguments, **options)
    if is_there and function not in _MAY_MIX and any(t.ndim and not isinstance(t, OnDevice) for t in tensors):
        raise RuntimeError(f"Expected all tensors to be on the same device, in {function}")
    given = tree_map_only(OnDevice, lambda tensor: tensor.numbers, (arguments, options))
    plain, named = tree_map_only(torch.device, lambda _: torch.device("cpu"), given)
    result = _run(function, plain, named)
    if function._schema.is_mutable and function._schema.returns and function._schema.returns[0].alias_info:
        return options.get("out", arguments[0])
    return result if target and target.type == "cpu" else tree_map_only(torch.Tensor, OnDevice, result)


@contextmanager
def pretend_gpu(*, bfloat16=True, free_bytes=2**34):
    answers = {
        **{"is_available": True, "device_count": 1, "current_device": 0, "is_bf16_supported": bfloat16},
        **{"mem_get_info": (free_bytes, 2**34), "is_current_stream_capturing": False},
        **dict.fromkeys(("_lazy_init", "set_device", "manual_seed_all")),
    }
    with ExitStack() as stack:
        for name, answer in answers.items():
            stack.enter_context(patch.object(torch.cuda, name, lambda *_, answer=answer, **__: answer))
        stack.enter_context(patch.object(torch.Tensor, "pin_memory", lambda tensor: tensor))
        stack.enter_context(patch.object(torch.__future__, "_swap_module_params_on_conversion", True))
        stack.enter_context(patch.object(torch.accelerator, "current_accelerator", lambda **_: None))
        stack.enter_context(_AsCuda())
        yield stack.enter_context(_OnTheCpu())
