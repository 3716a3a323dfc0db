"""Writing an ONNX graph one operation at a time."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

Value = Any  # a node's output by name, or a constant
_RUNTIMES_OWN = ("DynamicQuantizeMatMul", "FastGelu", "MultiHeadAttention")


class Graph:
    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def __call__(self, kind: str, *inputs: Value, outputs: int = 1, **attributes: Any) -> Any:
        names = [f"node-{len(self._nodes)}-{number}" for number in range(outputs)]
        domain = "com.microsoft" if kind in _RUNTIMES_OWN else ""
        self._nodes.append(helper.make_node(kind, list(map(self._named, inputs)), names, domain=domain, **attributes))
        return names[0] if outputs == 1 else names

    def serialised(self, input_name: str, *outputs: str) -> bytes:
        given, *made = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in (input_name, *outputs))
        graph = helper.make_graph(self._nodes, "webcars", [given], made, self._constants)
        versions = [helper.make_opsetid("", 18), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=9).SerializeToString()

    def _named(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        self._constants.append(numpy_helper.from_array(np.asarray(value), f"constant-{len(self._constants)}"))
        return self._constants[-1].name
