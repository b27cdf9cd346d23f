"""Runs a native kernel library (`csrc/launch.h`): through `ops.Custom`, or on NumPy arrays.

Both ways lead through `csrc/binding/`, which holds every buffer against the signature first.
"""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from mindspore import ops

from ms_ops._mindspore import custom, storing
from ms_ops._mindspore.custom import Bprop
from ms_ops.backends.base import device_backend
from ms_ops.inference import Call, infer_shapes
from ms_ops.schema import ITEM_BYTES, Attr, Signature
from ms_ops.sizes import Shape
from ms_ops.tensors import MS_DTYPES

BINDING = Path(__file__).resolve().parents[1] / "lib" / "libms_ops.so"

NOT_COMPILED = (
    "the native kernels were not compiled; install a C++17 compiler (g++ or clang++), "
    "leave MS_OPS_NO_NATIVE unset, and install ms_ops again"
)

_primitives: dict[tuple[Any, ...], ops.Custom] = {}
_MAX_PRIMITIVES = 1024


def primitive(call: Call, bprop: Bprop, library: str = "") -> ops.Custom:
    """The primitive for `call`, at any sizes. No `library` means the CPU kernels."""
    cached = not library and storing.goes_to_compile_cache()
    key = (call.op, call.signature, call.dtypes, library, bprop is None, cached)
    if key not in _primitives:
        if len(_primitives) >= _MAX_PRIMITIVES:
            del _primitives[next(iter(_primitives))]
        load(str(BINDING))
        registration = custom.host_registration(len(call.dtypes), len(call.out_dtypes))
        function = f"{BINDING}:{symbol(call.signature)}"
        more = {"ms_ops_default_backend": device_backend()} if cached else {}
        _primitives[key] = inferring(function, call, bprop, registration, library, **more)
    return _primitives[key]


def note_backend(name: str, for_thread: bool) -> None:
    """Tells cached graphs what was asked for: see csrc/binding/compile_cache.h."""
    if BINDING.exists():
        load(str(BINDING)).ms_ops_note_backend(name.encode(), for_thread)


def symbol(signature: Signature) -> str:
    """MindIR files store it. See csrc/binding/aot.cpp."""
    inputs, outputs = len(signature.inputs), len(signature.outputs)
    if inputs <= 6 and outputs <= 4:
        return f"MsOpsKernel{inputs}To{outputs}"
    return "MsOpsKernelManyTo1" if outputs == 1 else "MsOpsKernelManyToMany"


def inferring(
    function: str,
    call: Call,
    bprop: Bprop,
    registration: dict[str, Any],
    library: str = "",
    **more: str,
) -> ops.Custom:
    """A primitive that infers its outputs from the call's signature, in Python and in C++."""
    op, signature = call.op, call.signature

    def out_shape(*shapes: Sequence[int]) -> Any:
        tensors = shapes[: len(signature.inputs)]  # On Ascend the attributes follow them.
        inferred = infer_shapes(op, signature, [tuple(shape) for shape in tensors])
        return inferred[0] if len(inferred) == 1 else inferred

    dtypes = [MS_DTYPES[dtype] for dtype in call.out_dtypes]
    attributes = {
        "ms_ops_output_types": " ".join(str(custom.type_id(dtype)) for dtype in dtypes),
        "ms_ops_operator": op,
        **_attributes(signature, library),
        **more,
    }
    return custom.native(function, out_shape, dtypes, bprop, registration, attributes)


def _attributes(signature: Signature, library: str) -> dict[str, str]:
    """The signature as text. MindIR files store it, so it may only be added to."""

    def shapes(tensors: Any) -> str:
        return ";".join(f"{name} {signature.shape_of(each)}" for name, each in tensors.items())

    inputs = signature.inputs
    types = [f"={t.like}" if t.like else " ".join(t.dtypes) for t in inputs.values()]
    types += [
        t.dtype if t.dtype in ITEM_BYTES else f"={t.dtype}" for t in signature.outputs.values()
    ]
    return {
        "ms_ops_library": library,
        "ms_ops_kernel": signature.kernel,
        "ms_ops_attrs": " ".join(_encode(name, value) for name, value in signature.attrs.items()),
        "ms_ops_inputs": shapes(inputs),
        "ms_ops_outputs": shapes(signature.outputs),
        "ms_ops_picks_from": signature.picks_from,
        "ms_ops_types": ";".join(types),
        "ms_ops_sums": ";".join(f"{name} {t.sums_to}" for name, t in inputs.items() if t.sums_to),
    }


def _encode(name: str, value: Attr) -> str:
    """A float travels as its 64 bits, since MindSpore's own float attributes keep only 32."""
    if isinstance(value, tuple):
        return " ".join(_encode(name, item) for item in value)
    if isinstance(value, float):
        return f"{name}=#{struct.pack('>d', value).hex()}"
    return f"{name}={value}"


@cache
def load(library: str) -> ctypes.CDLL:
    return ctypes.CDLL(library)


def launch(
    library: str, call: Call, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]
) -> None:
    """Fills dense `outputs` from dense `inputs`, without MindSpore."""
    arrays = (*inputs, *outputs)
    if not all(array.flags.c_contiguous and array.flags.aligned for array in arrays):
        raise RuntimeError(f"{call.op}: a kernel's arrays must be dense and aligned")
    message = ctypes.create_string_buffer(4096)
    if load(str(BINDING)).ms_ops_run(
        _packed_attributes(call.signature, library),
        len(arrays),
        (ctypes.c_void_p * len(arrays))(*[array.ctypes.data for array in arrays]),
        *_packed_layouts(tuple([(array.shape, array.dtype) for array in arrays])),
        message,
        len(message),
    ):
        raise RuntimeError(f"{call.op}: {message.value.decode(errors='replace')}")


@lru_cache(_MAX_PRIMITIVES)
def _packed_attributes(signature: Signature, library: str) -> Any:
    """Names and values in turn, and then a null."""
    words = [os.fsencode(word) for pair in _attributes(signature, library).items() for word in pair]
    return (ctypes.c_char_p * (len(words) + 1))(*words)


@lru_cache(_MAX_PRIMITIVES)
def _packed_layouts(layouts: tuple[tuple[Shape, np.dtype], ...]) -> tuple[Any, Any, Any]:
    """The arrays' ranks, all their sizes, and their types' names."""
    sizes = [size for shape, _ in layouts for size in shape]
    return (
        (ctypes.c_int * len(layouts))(*[len(shape) for shape, _ in layouts]),
        (ctypes.c_int64 * len(sizes))(*sizes),
        (ctypes.c_char_p * len(layouts))(*[_type_name(dtype) for _, dtype in layouts]),
    )


@cache
def _type_name(dtype: np.dtype) -> bytes:
    """NumPy takes microseconds to say."""
    return (dtype.name if dtype.isnative else dtype.str).encode()
