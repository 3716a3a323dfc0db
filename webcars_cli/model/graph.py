"""Writing an ONNX graph one operation at a time."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, compose, helper, numpy_helper

Value = Any  # a node's output by name, or a constant
Signature = tuple[str, int, Sequence[int | str] | None]  # a name, an element type and a shape

OPSET = 18
_RUNTIMES_OWN = ("DynamicQuantizeMatMul", "FastGelu", "MultiHeadAttention")
_WORTH_HALVING = 4096  # values
_HALF_RANGE = 1e-4, 6e4


class Graph:
    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: dict[str, np.ndarray] = {}

    def __call__(self, kind: str, *inputs: Value, outputs: int = 1, **attributes: Any) -> Any:
        names = [f"node-{len(self._nodes)}-{number}" for number in range(outputs)]
        domain = "com.microsoft" if kind in _RUNTIMES_OWN else ""
        self._nodes.append(helper.make_node(kind, list(map(self._named, inputs)), names, domain=domain, **attributes))
        return names[0] if outputs == 1 else names

    def include(self, model: Any, given: Value) -> list[Value]:
        """Add another model, which has one input, and return its outputs."""
        graph = compose.add_prefix_graph(model.graph, f"part-{len(self._nodes)}/", inplace=True)
        self._nodes += [helper.make_node("Identity", [given], [graph.input[0].name]), *graph.node]
        self._constants |= {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        return [output.name for output in graph.output]

    def make_portable(self) -> None:
        """Make the 8-bit weights unsigned. With signed ones, the sums overflow on x86 processors that lack VNNI."""
        for node in (node for node in self._nodes if node.op_type == "DynamicQuantizeMatMul"):
            _, weights, steps, *rest = node.input
            self._constants[weights] = self._constants[weights].view(np.uint8) ^ np.uint8(128)
            zero = self._named(np.full(self._constants[steps].shape, 128, np.uint8))
            del node.input[3:]
            node.input.extend([zero, *rest[1:]])

    def halve(self) -> None:
        """Store the large float constants in 16 bits. They are widened again as the model loads."""
        for name, array in list(self._constants.items()):
            is_large = array.dtype == np.float32 and array.size >= _WORTH_HALVING
            if is_large and _HALF_RANGE[0] < np.abs(array).max() < _HALF_RANGE[1]:
                self._constants[f"{name}-half"] = self._constants.pop(name).astype(np.float16)
                self._nodes.insert(0, helper.make_node("Cast", [f"{name}-half"], [name], to=TensorProto.FLOAT))

    def serialised(self, input_name: str, *outputs: str) -> bytes:
        """Return a model whose input and outputs are floats of any shape."""
        return self.model(
            (input_name, TensorProto.FLOAT, None), {name: (name, TensorProto.FLOAT, None) for name in outputs}
        )

    def model(
        self, given: Signature, outputs: Mapping[Value, Signature], notes: Mapping[str, str] | None = None
    ) -> bytes:
        """Return a model with only what its outputs need. Each is a value, with the name and type that it gets."""
        renamed = [
            helper.make_node("Identity", [value], [name]) for value, (name, *_) in outputs.items() if value != name
        ]
        needed, nodes = set(outputs), []
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        constants = [numpy_helper.from_array(array, name) for name, array in self._constants.items() if name in needed]
        taken, *made = (helper.make_tensor_value_info(*signature) for signature in (given, *outputs.values()))
        graph = helper.make_graph([*reversed(nodes), *renamed], "webcars", [taken], made, constants)
        versions = [
            helper.make_opsetid(domain, 1 if domain else OPSET) for domain in sorted({"", *(n.domain for n in nodes)})
        ]
        model = helper.make_model(graph, opset_imports=versions, ir_version=9)
        for node in model.graph.node:  # an exporter notes in these the source file that each came from
            node.ClearField("metadata_props")
            node.ClearField("doc_string")
        helper.set_model_props(model, dict(notes or {}))
        return model.SerializeToString()

    def _named(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        self._constants[name := f"constant-{len(self._constants)}"] = np.asarray(value)
        return name
