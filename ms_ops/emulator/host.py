"""An operator's host side: its definition, inference and tiling."""

from __future__ import annotations

import ctypes
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ms_ops import native
from ms_ops.emulator import runtime
from ms_ops.native import TensorType

Attrs = Sequence[float] | Mapping[str, float]


@dataclass(frozen=True)
class TensorDef:
    name: str
    dtypes: tuple[str, ...]
    """One per column; the tensors' entries at one position go together."""
    auto_contiguous: bool


@dataclass(frozen=True)
class AttrDef:
    name: str
    type: str
    """`"int"`, `"float"` or `"bool"`."""
    required: bool
    default: int | float


@dataclass(frozen=True)
class OpDef:
    op_type: str
    inputs: tuple[TensorDef, ...]
    outputs: tuple[TensorDef, ...]
    attrs: tuple[AttrDef, ...]
    socs: tuple[str, ...]


@dataclass(frozen=True)
class Tiling:
    fields: dict[str, Any]
    block_dim: int
    key: int
    workspace_bytes: int
    """Beyond the system's part."""


@dataclass(frozen=True)
class TilingField:
    name: str
    dtype: str
    length: int
    """0 for a single value."""
    offset: int


class HostOp:
    """One operator of a compiled host library."""

    def __init__(self, path: Path, op_type: str) -> None:
        self.path = path
        self.op_type = op_type
        self._library = ctypes.CDLL(str(path))
        self._definition = self._export("op")
        self._described: dict[str, OpDef] = {}
        self.struct_name: str | None = None
        self.fields: list[TilingField] = []
        if hasattr(self._library, f"ms_ops_tiling_{op_type}"):
            self.struct_name, fields = runtime.ask("layout", self._export("tiling"))
            self.fields = [TilingField(*field) for field in fields]

    def _export(self, kind: str) -> ctypes.c_void_p:
        function = getattr(self._library, f"ms_ops_{kind}_{self.op_type}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function())

    def describe(self, soc: str = "") -> OpDef:
        if soc not in self._described:
            inputs, outputs, attrs, socs = runtime.ask("describe", self._definition, soc.encode())
            self._described[soc] = OpDef(
                self.op_type,
                tuple(TensorDef(name, tuple(dtypes), dense) for name, dtypes, dense in inputs),
                tuple(TensorDef(name, tuple(dtypes), dense) for name, dtypes, dense in outputs),
                tuple(_attr_def(*attr) for attr in attrs),
                tuple(socs),
            )
        return self._described[soc]

    def bind(self, attrs: Attrs) -> dict[str, int | float]:
        """Every attribute's value, in the definition's order and of its type."""
        declared = self.describe().attrs
        names = [attr.name for attr in declared]
        given = dict(attrs) if isinstance(attrs, Mapping) else dict(zip(names, attrs))
        if len(given) != len(attrs) or not given.keys() <= set(names):
            raise TypeError(f"{self.op_type}: the attributes are {names}, got {attrs!r}")
        bound: dict[str, int | float] = {}
        for attr in declared:
            if attr.required and attr.name not in given:
                raise TypeError(f"{self.op_type}: the attribute {attr.name!r} is missing")
            value: Any = given.get(attr.name, attr.default)
            kind: type = numbers.Real if attr.type == "float" else numbers.Integral
            if not issubclass(type(value), kind):
                raise TypeError(f"{self.op_type}: {attr.name} must be {attr.type}, got {value!r}")
            if attr.type != "float" and not -(2**63) <= value < 2**63:
                raise ValueError(f"{self.op_type}: {attr.name} must fit int64, got {value}")
            bound[attr.name] = float(value) if attr.type == "float" else int(value)
        return bound

    def infer(self, inputs: Sequence[TensorType], attrs: Attrs, soc: str) -> list[TensorType]:
        call = native.make_call(self.op_type, inputs, (), self.bind(attrs))
        outputs = runtime.ask("infer", self._definition, soc.encode(), call)
        return [(tuple(shape), dtype) for shape, dtype in outputs]

    def tiling(
        self, inputs: Sequence[TensorType], outputs: Sequence[TensorType], attrs: Attrs, soc: str
    ) -> Tiling:
        call = native.make_call(self.op_type, inputs, outputs, self.bind(attrs))
        block_dim, key, workspace, text = runtime.ask("tile", self._definition, soc.encode(), call)
        data = bytes.fromhex(text)
        fields = {}
        for field in self.fields if data else ():
            values = np.frombuffer(data, field.dtype, field.length or 1, field.offset).tolist()
            fields[field.name] = values if field.length else values[0]
        return Tiling(fields, block_dim, key, workspace)

    def pack(self, fields: Mapping[str, Any]) -> bytes:
        """The tiling data that holds these values."""
        layout = [
            (field.name, field.dtype, (field.length,) if field.length else ())
            for field in self.fields
        ]
        data = np.zeros((), np.dtype(layout, align=True))
        for name, value in fields.items():
            data[name] = value
        return data.tobytes()


def _attr_def(name: str, kind: int, required: int, integer: int, real: str) -> AttrDef:
    default = (integer, float.fromhex(real), bool(integer))[kind]
    return AttrDef(name, ("int", "float", "bool")[kind], bool(required), default)
