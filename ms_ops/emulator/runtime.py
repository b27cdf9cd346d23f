"""The native runtime: building it, loading it and calling it."""

from __future__ import annotations

import ctypes
import functools
import json
from pathlib import Path
from typing import Any

from ms_ops import native
from ms_ops.emulator import compiler
from ms_ops.emulator.errors import EmulatorError

SOURCES = Path(__file__).resolve().parent.parent / "csrc" / "emulator"
INCLUDE = SOURCES / "include"

_FLAGS = (
    "-std=c++17",
    "-O2",
    "-ftree-vectorize",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-strict-aliasing",
    "-fno-semantic-interposition",
    "-fwrapv",
    "-pthread",
)


@functools.cache
def folder() -> Path:
    """Where this version of the headers and this compiler keep what they build."""
    headers = compiler.read_sources(sorted(INCLUDE.rglob("*.h")))
    return compiler.cache_root() / compiler.digest(headers, compiler.compiler_identity())


@functools.cache
def library_path() -> Path:
    """The runtime's shared library."""
    units = sorted((SOURCES / "runtime").glob("*.cpp"))
    version = compiler.digest(compiler.read_sources(units), *_FLAGS)
    # As one unit, the standard headers are parsed once and calls inline across files.
    source = "".join(f'#include "runtime/{unit.name}"\n' for unit in units)
    return compiler.build(folder() / f"runtime-{version}.so", source, _FLAGS, cwd=SOURCES)


@functools.cache
def library() -> ctypes.CDLL:
    """The loaded runtime, which all kernel libraries of this process share."""
    return ctypes.CDLL(str(library_path()))


def ask(question: str, *arguments: Any) -> Any:
    """Calls one of the functions of runtime/queries.cpp."""
    function = getattr(library(), f"ms_ops_emu_{question}")
    function.restype = ctypes.c_char_p
    answer = function(*arguments).decode()
    if answer.startswith("!"):
        raise EmulatorError(answer[1:])
    return json.loads(answer)


def launch(kernel_library: ctypes.CDLL, call: Any) -> None:
    """Runs a call through a library's `ms_ops_launch`."""
    if (cause := native.launch(kernel_library, call)) is not None:
        raise EmulatorError(cause)


def dry_run(kernel_library: ctypes.CDLL, tiling: bytes, key: int) -> int:
    """The bytes of UB that core 0 allocates under the given tiling data."""
    message = ctypes.create_string_buffer(4096)
    function = kernel_library.ms_ops_dry_run
    function.restype = ctypes.c_int64
    ub_bytes: int = function(
        tiling,
        ctypes.c_size_t(len(tiling)),
        ctypes.c_uint64(key),
        message,
        ctypes.c_size_t(len(message)),
    )
    if ub_bytes < 0:
        raise EmulatorError(message.value.decode(errors="replace"))
    return ub_bytes
