"""Binds a kernel to Tensors, as an `ops.Custom` that calls back into Python.

Such a primitive can take neither bfloat16 nor an empty tensor, so those get a function around it.
MindSpore compiles these functions into graphs, so they keep to the Python that it can parse.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from ms_ops.backends.hybrid._dsl import Run
from ms_ops.backends.hybrid._kernels import execute
from ms_ops.inference import Call, infer, infer_shapes
from ms_ops.schema import UNKNOWN, Shape
from ms_ops.tensors import MS_DTYPES

# MindSpore keeps a primitive's function for good, so one primitive serves every size.
_primitives: dict[tuple[Any, ...], ops.Custom] = {}


def bind(backend: str, run: Run, call: Call, bprop: Callable[..., Any]) -> Callable[..., Any]:
    for name, shape in zip(call.signature.inputs, call.shapes):
        if UNKNOWN in shape:
            raise RuntimeError(
                f"{call.op}: backend {backend!r} cannot run in a dynamic-shape graph, and {name} "
                f"has shape {shape}; run in PyNative mode, keep the shapes static (nms3d_padded "
                "in place of nms3d), or choose backend 'cpu'"
            )
    dtypes = ["float32" if dtype == "bfloat16" else dtype for dtype in call.dtypes]
    wide = infer(call.op, call.signature, call.shapes, dtypes)
    if any(0 in shape for shape in (*call.shapes, *call.out_shapes)):
        return _around_empties(run, call, wide)
    key = (run, call.op, call.signature, wide.dtypes)
    if key not in _primitives:
        _primitives[key] = _primitive(run, wide, bprop)
    return _primitives[key] if wide == call else _in_types(_primitives[key], call, wide)


def _primitive(run: Run, call: Call, bprop: Callable[..., Any]) -> ops.Custom:
    op, signature = call.op, call.signature

    def hybrid_kernel(*arrays: np.ndarray) -> Any:
        shapes = [array.shape for array in arrays]
        return _one_or_all(execute(infer(op, signature, shapes, call.dtypes), arrays, run))

    def out_shape(*shapes: Sequence[int]) -> Any:
        return _one_or_all(infer_shapes(op, signature, [tuple(shape) for shape in shapes]))

    out_dtype = _one_or_all([MS_DTYPES[dtype] for dtype in call.out_dtypes])
    return _callback(hybrid_kernel, len(signature.inputs), out_shape, out_dtype, bprop)


def _callback(
    function: Callable[..., Any],
    inputs: int,
    out_shape: Any,
    out_dtype: Any,
    bprop: Callable[..., Any] | None = None,
) -> ops.Custom:
    primitive = ops.Custom(function, out_shape, out_dtype, "pyfunc", bprop)
    primitive.add_prim_attr("inputs_num", inputs)  # MindSpore would count `*arrays` as one.
    return primitive


def _in_types(primitive: ops.Custom, call: Call, wide: Call) -> Callable[..., Any]:
    """Casts on the way in and out. The casts have gradients of their own."""
    inputs = tuple(MS_DTYPES[dtype] for dtype in wide.dtypes)
    outputs = tuple(MS_DTYPES[dtype] for dtype in call.out_dtypes)

    def in_types(*tensors: Tensor) -> Any:
        results = primitive(*[ops.cast(tensors[i], inputs[i]) for i in range(len(inputs))])
        if len(outputs) == 1:
            return ops.cast(results, outputs[0])
        return tuple([ops.cast(results[i], outputs[i]) for i in range(len(outputs))])

    return in_types


def _around_empties(run: Run, call: Call, wide: Call) -> Callable[..., Any]:
    """Only tensors with elements pass through the primitive. Every gradient is zero."""
    read, written = _filled(call.shapes), _filled(call.out_shapes)
    inputs = tuple(MS_DTYPES[dtype] for dtype in wide.dtypes)
    outputs = tuple(MS_DTYPES[dtype] for dtype in call.out_dtypes)
    shapes = call.out_shapes
    # A one-element token goes in and comes out, since a primitive needs an input and an output.
    token = Tensor([0], ms.int32)
    slots = tuple(written.index(i) + 1 if i in written else 0 for i in range(len(shapes)))

    def hybrid_kernel(token: np.ndarray, *given: np.ndarray) -> Any:
        arrays = [
            given[read.index(i)] if i in read else np.empty(call.shapes[i], wide.dtypes[i])
            for i in range(len(inputs))
        ]
        results = execute(wide, arrays, run)
        return token, *(results[i] for i in written)

    primitive = _callback(
        hybrid_kernel,
        1 + len(read),
        ((1,), *(shapes[i] for i in written)),
        (ms.int32, *(MS_DTYPES[wide.out_dtypes[i]] for i in written)),
    )

    def around_empties(*tensors: Tensor) -> Any:
        found = ()
        if written:
            given = [ops.stop_gradient(ops.cast(tensors[i], inputs[i])) for i in read]
            found = primitive(token, *given)
        results = [
            ops.stop_gradient(ops.cast(found[slots[i]], outputs[i]))
            if slots[i]
            else ops.zeros(shapes[i], outputs[i])
            for i in range(len(shapes))
        ]
        return results[0] if len(results) == 1 else tuple(results)

    return around_empties


def _filled(shapes: Sequence[Shape]) -> tuple[int, ...]:
    return tuple(position for position, shape in enumerate(shapes) if 0 not in shape)


def _one_or_all(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)
