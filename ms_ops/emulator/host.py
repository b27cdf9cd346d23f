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

Value = float | Sequence[float]
Attrs = Sequence[Value] | Mapping[str, Value]

# In the order of `OpAttrDef::Kind`.
_ATTR_TYPES = ("int", "float", "bool", "listInt", "listFloat")


@dataclass(frozen=True)
class TensorDef:
    name: str
    dtypes: tuple[str, ...]
    """One per column; the tensors' entries at one position go together."""
    auto_contiguous: bool
    binary_dtypes: tuple[str, ...]
    """What `DataTypeForBinQuery` gave, or else `dtypes`."""


@dataclass(frozen=True)
class AttrDef:
    name: str
    type: str
    """`"int"`, `"float"`, `"bool"`, `"listInt"` or `"listFloat"`."""
    required: bool
    default: Value


@dataclass(frozen=True)
class OpDef:
    op_type: str
    inputs: tuple[TensorDef, ...]
    outputs: tuple[TensorDef, ...]
    attrs: tuple[AttrDef, ...]
    socs: tuple[str, ...]

    @property
    def binaries(self) -> tuple[int, ...]:
        """For each column, the one whose binary serves it. CANN compiles only those.

        A column that asks for types which no column has keeps its own.
        """
        tensors = self.inputs + self.outputs
        columns = list(zip(*(tensor.dtypes for tensor in tensors)))
        asked = zip(*(tensor.binary_dtypes for tensor in tensors))
        return tuple(
            columns.index(types) if types in columns else own for own, types in enumerate(asked)
        )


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
                tuple(_tensor_def(*tensor) for tensor in inputs),
                tuple(_tensor_def(*tensor) for tensor in outputs),
                tuple(_attr_def(*attr) for attr in attrs),
                tuple(socs),
            )
        return self._described[soc]

    def bind(self, attrs: Attrs) -> dict[str, Value]:
        """Every attribute's value, in the definition's order and of its type."""
        declared = self.describe().attrs
        names = [attr.name for attr in declared]
        given = dict(attrs) if isinstance(attrs, Mapping) else dict(zip(names, attrs))
        if len(given) != len(attrs) or not given.keys() <= set(names):
            raise TypeError(f"{self.op_type}: the attributes are {names}, got {attrs!r}")
        bound: dict[str, Value] = {}
        for attr in declared:
            if attr.required and attr.name not in given:
                raise TypeError(f"{self.op_type}: the attribute {attr.name!r} is missing")
            value: Any = given.get(attr.name, attr.default)
            if not attr.type.startswith("list"):
                bound[attr.name] = self._number(attr, value)
            elif isinstance(value, (tuple, list)):
                bound[attr.name] = tuple(self._number(attr, item) for item in value)
            else:
                raise TypeError(f"{self.op_type}: {attr.name} must be {attr.type}, got {value!r}")
        return bound

    def _number(self, attr: AttrDef, value: Any) -> float:
        """An attribute's value, or one item of it."""
        is_float = attr.type in ("float", "listFloat")
        if not issubclass(type(value), numbers.Real if is_float else numbers.Integral):
            raise TypeError(f"{self.op_type}: {attr.name} must be {attr.type}, got {value!r}")
        if not is_float and not -(2**63) <= value < 2**63:
            raise ValueError(f"{self.op_type}: {attr.name} must fit int64, got {value}")
        return float(value) if is_float else int(value)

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


def _tensor_def(name: str, dtypes: list[str], binary_dtypes: list[str], dense: bool) -> TensorDef:
    return TensorDef(name, tuple(dtypes), dense, tuple(binary_dtypes))


def _attr_def(name: str, kind: int, required: int, integer: int, real: str) -> AttrDef:
    defaults: tuple[Value, ...] = (integer, float.fromhex(real), bool(integer), (), ())
    return AttrDef(name, _ATTR_TYPES[kind], bool(required), defaults[kind])
