"""A folder of Ascend C operators, compiled as they are first used."""

from __future__ import annotations

import ctypes
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ms_ops import native
from ms_ops.chips import CHIPS
from ms_ops.emulator import compiler, dialect, glue, runtime
from ms_ops.emulator.errors import EmulatorError
from ms_ops.emulator.host import Attrs, HostOp, OpDef, Tiling
from ms_ops.native import TensorType

_OP_ADD = re.compile(r"^\s*OP_ADD\(\s*(\w+)", re.MULTILINE)
_INCLUDE = f"-isystem{runtime.INCLUDE}"
_HOST_FLAGS = ("-std=c++11", "-O0", _INCLUDE)
# A fault unwinds through the kernel without running its destructors, which would fault again.
# The device has no double arithmetic, and the parameter structs here are wider than its own.
_KERNEL_FLAGS = (
    "-std=c++17",
    "-Og",
    "-fno-exceptions",
    "-funwind-tables",
    "-fno-rtti",
    "-fno-math-errno",
    "-fno-strict-aliasing",
    "-Werror=double-promotion",
    "-Werror=return-type",
    "-Wno-narrowing",
    _INCLUDE,
)


class Project:
    """Operators in the vendor's layout: `directory` has `op_host/` and `op_kernel/`.

    A source is read when its operator is first used; make a new `Project` after editing it.
    With `auto_sync`, kernels may rely on the sync that the device compiler inserts on 910B: between
    vector calls, and around scalar access.
    """

    def __init__(self, directory: str | os.PathLike[str], *, auto_sync: bool = False) -> None:
        self._directory = Path(directory).absolute()
        self._auto_sync = auto_sync
        if not all((self._directory / name).is_dir() for name in ("op_host", "op_kernel")):
            raise ValueError(f"{self._directory} must hold the folders op_host and op_kernel")
        self._host_files: dict[str, Path] = {}
        self._shared_host_files: list[Path] = []
        for path in sorted((self._directory / "op_host").glob("*.cpp")):
            op_types = _OP_ADD.findall(path.read_text(encoding="utf-8", errors="replace"))
            self._host_files.update(dict.fromkeys(op_types, path))
            if not op_types:
                self._shared_host_files.append(path)
        self._hosts: dict[str, HostOp] = {}
        self._libraries: dict[tuple[str, ...], Path] = {}
        self._loaded: dict[Path, ctypes.CDLL] = {}

    def op_types(self) -> list[str]:
        """The operators that the host files register."""
        return sorted(self._host_files)

    def describe(self, op_type: str, *, soc: str | None = None) -> OpDef:
        """An operator's definition; with `soc`, as that chip's configuration amends it."""
        return self._host(op_type).describe(_checked(soc) if soc else "")

    def infer(
        self,
        op_type: str,
        inputs: Sequence[TensorType],
        attrs: Attrs = (),
        *,
        soc: str = "ascend910b",
    ) -> list[TensorType]:
        """The `(shape, dtype)` of each output, for inputs given in the same way."""
        return self._host(op_type).infer(inputs, attrs, _checked(soc))

    def tiling(
        self,
        op_type: str,
        inputs: Sequence[TensorType],
        attrs: Attrs = (),
        *,
        soc: str = "ascend910b",
        outputs: Sequence[TensorType] | None = None,
    ) -> Tiling:
        """What the host's tiling function decides. It needs no data, so shapes may be huge."""
        outputs = outputs or self.infer(op_type, inputs, attrs, soc=soc)
        return self._host(op_type).tiling(inputs, outputs, attrs, _checked(soc))

    def run(
        self,
        op_type: str,
        arrays: Sequence[np.ndarray],
        attrs: Attrs = (),
        *,
        soc: str = "ascend910b",
        outputs: Sequence[TensorType] | None = None,
        input_dtypes: Sequence[str] | None = None,
    ) -> tuple[np.ndarray, ...]:
        """Tiles and runs an operator, and returns its outputs.

        `outputs` replaces the host's inference. NumPy has no bfloat16: pass its bits as uint16 and
        name it in `input_dtypes`; such outputs come back as uint16 too.
        """
        arrays = [np.require(array, requirements=["C", "A"]) for array in arrays]
        dtypes = input_dtypes or [array.dtype.name for array in arrays]
        if len(dtypes) != len(arrays):
            raise ValueError(f"{op_type}: {len(arrays)} arrays, but {len(dtypes)} input_dtypes")
        inputs = [(array.shape, dtype) for array, dtype in zip(arrays, dtypes)]
        for array, dtype in zip(arrays, dtypes):
            if array.itemsize != _storage(dtype).itemsize or not array.dtype.isnative:
                raise TypeError(f"{op_type}: an array of {array.dtype} cannot hold {dtype}")
        outputs = outputs or self.infer(op_type, inputs, attrs, soc=soc)
        results = tuple(np.empty(shape, _storage(dtype)) for shape, dtype in outputs)
        addresses = [array.ctypes.data for array in (*arrays, *results)]
        call = native.make_call(
            op_type, inputs, outputs, self._host(op_type).bind(attrs), addresses
        )
        runtime.launch(self._load(op_type, soc, dtypes), call)
        return results

    def dry_run(
        self,
        op_type: str,
        inputs: Sequence[TensorType],
        attrs: Attrs = (),
        *,
        soc: str = "ascend910b",
        fields: Mapping[str, Any],
        outputs: Sequence[TensorType] | None = None,
    ) -> int:
        """The bytes of UB that the kernel allocates for inputs of any size.

        One core runs on empty tensors, so `fields` must change the tiling to leave it no work.
        """
        tiling = self.tiling(op_type, inputs, attrs, soc=soc, outputs=outputs)
        data = self._host(op_type).pack({**tiling.fields, **fields})
        return runtime.dry_run(
            self._load(op_type, soc, [dtype for _, dtype in inputs]), data, tiling.key
        )

    def check_dialect(self, op_type: str, *, soc: str = "ascend910b") -> None:
        """Raises `EmulatorError` if the kernel has C++ that the device compiler is known to refuse.

        The message has a line for each fault, with its file, line and cause. It needs clang.
        """
        _checked(soc)
        self._host_file(op_type)
        clang = dialect.find_clang()
        host = self._host(op_type)
        definition = host.describe(soc)
        columns: dict[int | None, str] = {None: ""}
        if glue.uses_dtype_macros(definition, self._kernel_text(op_type)):
            types = zip(*(tensor.dtypes for tensor in definition.inputs))
            columns = {index: f" with ({', '.join(each)})" for index, each in enumerate(types)}
        for column, with_types in columns.items():
            source = glue.kernel_source(host, soc, column)
            if faults := dialect.faults(clang, source, glue.snake_case(op_type), self._directory):
                title = f"{op_type} for {soc}{with_types}"
                raise EmulatorError("\n".join(f"{title}, {fault} [dialect]" for fault in faults))

    def library(self, op_type: str, soc: str, input_dtypes: Sequence[str]) -> Path:
        """A shared library whose `ms_ops_launch` tiles, runs and checks the operator."""
        key = (op_type, soc, *input_dtypes)
        if key not in self._libraries:
            self._libraries[key] = self._build_library(op_type, _checked(soc), input_dtypes)
        return self._libraries[key]

    def _load(self, op_type: str, soc: str, input_dtypes: Sequence[str]) -> ctypes.CDLL:
        path = self.library(op_type, soc, input_dtypes)
        if path not in self._loaded:
            self._loaded[path] = ctypes.CDLL(str(path))
        return self._loaded[path]

    def _host_file(self, op_type: str) -> Path:
        if op_type not in self._host_files:
            raise ValueError(f"no host file has OP_ADD({op_type}); there are {self.op_types()}")
        return self._host_files[op_type]

    def _host(self, op_type: str) -> HostOp:
        if op_type not in self._hosts:
            files = [self._host_file(op_type), *self._shared_host_files]
            source = "".join(f'#include "op_host/{file.name}"\n' for file in files)
            path = self._build(
                f"{files[0].stem}_host.so", source, _HOST_FLAGS, compiler.read_sources(files)
            )
            self._hosts[op_type] = HostOp(path, op_type)
        return self._hosts[op_type]

    def _kernel_text(self, op_type: str) -> str:
        kernel_file = self._directory / "op_kernel" / f"{glue.snake_case(op_type)}.cpp"
        if not kernel_file.is_file():
            raise EmulatorError(f"{op_type}: the kernel's source must be {kernel_file}")
        return compiler.read_sources([kernel_file])

    def _build_library(self, op_type: str, soc: str, input_dtypes: Sequence[str]) -> Path:
        host = self._host(op_type)
        definition = host.describe(soc)
        name = glue.snake_case(op_type)
        text = self._kernel_text(op_type)
        column = None
        if glue.uses_dtype_macros(definition, text):
            columns = list(zip(*(tensor.dtypes for tensor in definition.inputs)))
            if tuple(input_dtypes) not in columns:
                raise EmulatorError(
                    f"{op_type}: the OpDef has no column of types for {input_dtypes}"
                )
            column = columns.index(tuple(input_dtypes))
        kernel = self._build(f"{name}.o", glue.kernel_unit(host, soc, column), _KERNEL_FLAGS, text)
        source = glue.launch_unit(op_type, soc, column, self._auto_sync)
        link = [kernel, host.path, runtime.library_path()]
        return self._build(f"{name}.so", source, ("-std=c++17", _INCLUDE), "", link)

    def _build(
        self, name: str, source: str, flags: Sequence[str], included: str, link: Sequence[Path] = ()
    ) -> Path:
        # The folder's name already stands for the emulator's headers, wherever they are installed.
        own_flags = [flag for flag in flags if flag != _INCLUDE]
        key = compiler.digest(source, included, *own_flags, *(path.name for path in link))
        target = (runtime.folder() / name).with_stem(f"{Path(name).stem}-{key}")
        return compiler.build(target, source, flags, cwd=self._directory, link=link)


def _checked(soc: str) -> str:
    if soc not in CHIPS:
        raise ValueError(f"soc must be one of {list(CHIPS)}, got {soc!r}")
    return soc


def _storage(dtype: str) -> np.dtype:
    return np.dtype("uint16" if dtype == "bfloat16" else dtype)
