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

from ms_ops._mindspore.custom import Bprop, callback
from ms_ops._mindspore.graphs import spelled_out, with_bprop
from ms_ops.backends.hybrid._dsl import Run
from ms_ops.backends.hybrid._kernels import execute
from ms_ops.inference import Call, infer, infer_shapes
from ms_ops.sizes import UNKNOWN, Shape
from ms_ops.tensors import MS_DTYPES

# MindSpore keeps a primitive's function for good, so one primitive serves every size.
_primitives: dict[tuple[Any, ...], ops.Custom] = {}


def bind(backend: str, run: Run, call: Call, bprop: Bprop) -> Callable[..., Any]:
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
        return _around_empties(run, call, wide, bprop)
    key = (run, call.op, call.signature, wide.dtypes, bprop is None)
    if key not in _primitives:
        _primitives[key] = _primitive(run, wide, bprop)
    return _primitives[key] if wide == call else _in_types(_primitives[key], call, wide)


def _primitive(run: Run, call: Call, bprop: Bprop) -> ops.Custom:
    op, signature = call.op, call.signature

    def hybrid_kernel(*arrays: np.ndarray) -> Any:
        shapes = [array.shape for array in arrays]
        return _one_or_all(execute(infer(op, signature, shapes, call.dtypes), arrays, run))

    def out_shape(*shapes: Sequence[int]) -> Any:
        return _one_or_all(infer_shapes(op, signature, [tuple(shape) for shape in shapes]))

    out_dtype = _one_or_all(_types(call.out_dtypes))
    return callback(hybrid_kernel, len(signature.inputs), out_shape, out_dtype, bprop)


def _in_types(primitive: ops.Custom, call: Call, wide: Call) -> Callable[..., Any]:
    """Casts on the way in and out. The casts have gradients of their own."""
    taken, given = _types(wide.dtypes), _types(call.out_dtypes)

    def launch(tensors: tuple[Tensor, ...]) -> Any:
        results = primitive(*_cast(tensors, taken))
        return ops.cast(results, given[0]) if len(given) == 1 else _cast(results, given)

    return spelled_out(launch, len(taken))


def _around_empties(run: Run, call: Call, wide: Call, bprop: Bprop) -> Callable[..., Any]:
    """Only tensors with elements pass through the primitive."""
    shapes = call.out_shapes
    read, written = _filled(call.shapes), _filled(shapes)
    taken, given = _types(wide.dtypes), _types(call.out_dtypes)
    # A token goes in and comes out first, since a primitive needs an input and an output.
    token = Tensor([0], ms.int32)
    slots = tuple(1 + written.index(i) if i in written else 0 for i in range(len(shapes)))

    def hybrid_kernel(token: np.ndarray, *filled: np.ndarray) -> Any:
        arrays = [
            filled[read.index(i)] if i in read else np.empty(shape, wide.dtypes[i])
            for i, shape in enumerate(call.shapes)
        ]
        results = execute(wide, arrays, run)
        return token, *(results[i] for i in written)

    primitive = callback(
        hybrid_kernel,
        1 + len(read),
        ((1,), *(shapes[i] for i in written)),
        _types(["int32", *(wide.out_dtypes[i] for i in written)]),
    )

    def launch(tensors: tuple[Tensor, ...]) -> Any:
        filled = [ops.cast(tensors[i], taken[i]) for i in read]
        found = primitive(token, *filled) if written else ()
        results = [
            ops.cast(found[slots[i]], given[i]) if slots[i] else ops.zeros(shapes[i], given[i])
            for i in range(len(shapes))
        ]
        return results[0] if len(results) == 1 else tuple(results)

    return with_bprop(launch, bprop, len(taken))


def _cast(tensors: Sequence[Tensor], dtypes: Sequence[Any]) -> tuple[Tensor, ...]:
    return tuple([ops.cast(tensors[i], dtypes[i]) for i in range(len(dtypes))])


def _types(names: Sequence[str]) -> tuple[Any, ...]:
    return tuple(MS_DTYPES[name] for name in names)


def _filled(shapes: Sequence[Shape]) -> tuple[int, ...]:
    return tuple(position for position, shape in enumerate(shapes) if 0 not in shape)


def _one_or_all(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)
