"""The C interface of a kernel library (`csrc/launch.h`), for ctypes."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

TensorType = tuple[Sequence[int], str]
"""A shape and the NumPy name of a dtype."""


class _Tensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("rank", ctypes.c_int64),
        ("dtype", ctypes.c_char_p),
    ]


class _Attr(ctypes.Structure):
    _fields_ = [("name", ctypes.c_char_p), ("integer", ctypes.c_int64), ("real", ctypes.c_double)]


class _Call(ctypes.Structure):
    _fields_ = [
        ("kernel", ctypes.c_char_p),
        ("inputs", ctypes.POINTER(_Tensor)),
        ("num_inputs", ctypes.c_int64),
        ("outputs", ctypes.POINTER(_Tensor)),
        ("num_outputs", ctypes.c_int64),
        ("attrs", ctypes.POINTER(_Attr)),
        ("num_attrs", ctypes.c_int64),
    ]


def make_call(
    kernel: str,
    inputs: Sequence[TensorType],
    outputs: Sequence[TensorType],
    attrs: Mapping[str, Any],
    addresses: Sequence[int] = (),
) -> Any:
    """A pointer to an `MsOpsCall`. Without `addresses` it carries only shapes and types."""
    tensors = [
        _Tensor(None, (ctypes.c_int64 * len(shape))(*shape), len(shape), dtype.encode())
        for shape, dtype in (*inputs, *outputs)
    ]
    for tensor, address in zip(tensors, addresses):
        tensor.data = address
    values = [
        _Attr(name.encode(), 0, item) if isinstance(item, float) else _Attr(name.encode(), item)
        for name, value in attrs.items()
        for item in (value if isinstance(value, tuple) else (value,))
    ]
    call = _Call(
        kernel.encode(),
        (_Tensor * len(inputs))(*tensors[: len(inputs)]),
        len(inputs),
        (_Tensor * len(outputs))(*tensors[len(inputs) :]),
        len(outputs),
        (_Attr * len(values))(*values),
        len(values),
    )
    return ctypes.pointer(call)


def launch(library: ctypes.CDLL, call: Any) -> str | None:
    """Runs a call, and returns the cause if it failed."""
    message = ctypes.create_string_buffer(4096)
    failed = library.ms_ops_launch(call, message, ctypes.c_size_t(len(message)))
    return message.value.decode(errors="replace") if failed else None
