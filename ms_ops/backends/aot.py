"""Runs a native kernel library (`csrc/launch.h`): through `ops.Custom`, or on NumPy arrays."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import ops
from mindspore._c_expression import typing

from ms_ops import native
from ms_ops.inference import Call, infer_shapes
from ms_ops.schema import Signature
from ms_ops.tensors import MS_DTYPES

BINDING = Path(__file__).resolve().parents[1] / "lib" / "libms_ops.so"

NOT_COMPILED = (
    "the native kernels were not compiled; install a C++17 compiler (g++ or clang++), "
    "leave MS_OPS_NO_NATIVE unset, and install ms_ops again"
)

# This symbol and the attributes below are stored in MindIR files. See csrc/binding/aot.cpp.
_SYMBOL = "MsOpsKernel"

_primitives: dict[tuple[Any, ...], ops.Custom] = {}
_MAX_PRIMITIVES = 1024


def primitive(call: Call, bprop: Callable[..., Any] | None, library: str = "") -> ops.Custom:
    """The primitive for `call`, at any sizes. No `library` means the CPU kernels."""
    key = (call.op, call.signature, call.dtypes, library, bprop is None)
    if key not in _primitives:
        if len(_primitives) >= _MAX_PRIMITIVES:
            del _primitives[next(iter(_primitives))]
        _primitives[key] = _build(call, bprop, library)
    return _primitives[key]


class _HostCustom(ops.Custom):
    """On an Ascend device, `ops.Custom` takes every "aot" function for an Ascend C operator."""

    is_ascend_c = property(lambda self: False, lambda self, value: None)


def _build(call: Call, bprop: Callable[..., Any] | None, library: str) -> ops.Custom:
    load(str(BINDING))
    function = f"{BINDING}:{symbol(call.signature)}"
    return custom(function, call, bprop, _registration(call.signature), library)


def symbol(signature: Signature) -> str:
    return f"{_SYMBOL}{len(signature.inputs)}To{len(signature.outputs)}"


def custom(
    function: str,
    call: Call,
    bprop: Callable[..., Any] | None,
    registration: dict[str, Any],
    library: str = "",
) -> ops.Custom:
    """A primitive that infers its outputs from the call's signature, in Python and in C++."""
    op, signature = call.op, call.signature
    single = len(signature.outputs) == 1

    def out_shape(*shapes: Sequence[int]) -> Any:
        tensors = shapes[: len(signature.inputs)]  # On Ascend the attributes follow them.
        inferred = infer_shapes(op, signature, [tuple(shape) for shape in tensors])
        return inferred[0] if single else inferred

    dtypes = tuple(MS_DTYPES[dtype] for dtype in call.out_dtypes)
    kind = (
        _HostCustom
        if registration["target"] == "CPU" and ms.get_context("device_target") == "Ascend"
        else ops.Custom
    )
    built = kind(function, out_shape, dtypes[0] if single else dtypes, "aot", bprop, registration)
    # MindSpore caches inference by attributes, so all that shapes an output must be among them.
    attributes = {
        "cpp_infer_shape": True,
        "cpp_infer_type": True,
        "ms_ops_output_types": " ".join(str(typing.type_to_type_id(dtype)) for dtype in dtypes),
        "ms_ops_operator": op,
        "ms_ops_library": library,
        "ms_ops_kernel": signature.kernel,
        "ms_ops_attrs": " ".join(_encode(name, value) for name, value in signature.attrs.items()),
        "ms_ops_inputs": ";".join(f"{name} {t.shape}" for name, t in signature.inputs.items()),
        "ms_ops_outputs": ";".join(f"{name} {t.shape}" for name, t in signature.outputs.items()),
        "ms_ops_picks_from": signature.picks_from,
    }
    for name, value in attributes.items():
        built.add_prim_attr(name, value)
    return built


def _registration(signature: Signature) -> dict[str, Any]:
    """Dynamic-shape graphs need a registration, but only for the number of tensors."""
    inputs, outputs = len(signature.inputs), len(signature.outputs)
    info = ops.CustomRegOp(f"MsOps{inputs}To{outputs}")
    for index in range(inputs):
        info.input(index, f"x{index}")
    for index in range(outputs):
        info.output(index, f"y{index}")
    return (
        info.dtype_format(*[ops.DataType.None_None] * (inputs + outputs))
        .target("CPU")
        .get_op_info()
    )


def _encode(name: str, value: float) -> str:
    """A float travels as its 64 bits, since MindSpore's own float attributes keep only 32."""
    return (
        f"{name}=#{struct.pack('>d', value).hex()}"
        if isinstance(value, float)
        else f"{name}={value}"
    )


@cache
def load(library: str) -> ctypes.CDLL:
    return ctypes.CDLL(library)


@contextmanager
def sleeping_through_kernel() -> Iterator[None]:
    """After a block that launches a primitive eagerly, sleeps until its kernel has run.

    Otherwise the caller would spin in `asnumpy`, on a core that the kernel's threads need.
    """
    binding = load(str(BINDING))
    binding.ms_ops_kernels_finished.restype = ctypes.c_int64
    finished = binding.ms_ops_kernels_finished()
    yield
    binding.ms_ops_sleep_through_kernel(ctypes.c_int64(finished))


def launch(
    library: str, call: Call, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]
) -> None:
    """Fills dense `outputs` from dense `inputs`, without MindSpore."""
    native_call = native.make_call(
        call.signature.kernel,
        list(zip(call.shapes, call.dtypes)),
        list(zip(call.out_shapes, call.out_dtypes)),
        call.signature.attrs,
        [array.ctypes.data for array in (*inputs, *outputs)],
    )
    if (cause := native.launch(load(library), native_call)) is not None:
        raise RuntimeError(f"{call.op}: {cause}")
