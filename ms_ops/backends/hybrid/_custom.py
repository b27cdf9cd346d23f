"""Binds a kernel to Tensors, as an `ops.Custom` that calls back into Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from mindspore import ops

from ms_ops._mindspore import callbacks
from ms_ops._mindspore.custom import Bprop
from ms_ops.backends.hybrid._dsl import Run
from ms_ops.backends.hybrid._kernels import execute
from ms_ops.inference import Call, infer, infer_shapes
from ms_ops.sizes import UNKNOWN
from ms_ops.tensors import MS_DTYPES, dtype_name

# MindSpore keeps a primitive's function for good, so one primitive serves every size.
_primitives: dict[tuple[Any, ...], ops.Custom] = {}


def bind(backend: str, run: Run, call: Call, bprop: Bprop) -> Callable[..., Any]:
    for name, shape in zip(call.signature.inputs, call.shapes):
        if UNKNOWN in shape:
            raise RuntimeError(
                f"{call.op}: backend {backend!r} cannot run in a dynamic-shape graph, and {name} "
                f"has shape {shape}; run in PyNative mode, choose backend 'cpu', or keep the "
                "shapes static (nms3d and voxelization have padded forms for that)"
            )
    inputs = list(zip(call.shapes, map(MS_DTYPES.get, call.dtypes)))
    outputs = list(zip(call.out_shapes, map(MS_DTYPES.get, call.out_dtypes)))
    dtypes = [dtype_name(callbacks.carried(dtype)) for _, dtype in inputs]
    wide = infer(call.op, call.signature, call.shapes, dtypes)
    if any(0 in shape for shape in (*call.shapes, *call.out_shapes)):
        return callbacks.around_empties(partial(execute, wide, run=run), inputs, outputs, bprop)
    key = (run, call.op, call.signature, wide.dtypes, bprop is None)
    if key not in _primitives:
        _primitives[key] = _primitive(run, wide, bprop)
    if wide == call:
        return _primitives[key]
    return callbacks.around_bfloat16(_primitives[key], inputs, outputs)


def _primitive(run: Run, call: Call, bprop: Bprop) -> ops.Custom:
    op, signature = call.op, call.signature

    def hybrid_kernel(*arrays: np.ndarray) -> Any:
        shapes = [array.shape for array in arrays]
        return _one_or_all(execute(infer(op, signature, shapes, call.dtypes), arrays, run))

    def out_shape(*shapes: Sequence[int]) -> Any:
        return _one_or_all(infer_shapes(op, signature, [tuple(shape) for shape in shapes]))

    out_dtype = _one_or_all([MS_DTYPES[dtype] for dtype in call.out_dtypes])
    return callbacks.callback(hybrid_kernel, len(signature.inputs), out_shape, out_dtype, bprop)


def _one_or_all(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else tuple(values)
