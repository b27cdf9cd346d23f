"""Compiles hybrid functions with `ops.Custom(func_type="hybrid")`, and runs them.

MindSpore's compiler writes into the working directory, prints, and after one failure fails for
good. So it runs in a process of its own (`_worker.py`), and the library that it builds is loaded
here.
"""

from __future__ import annotations

import atexit
import ctypes
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import warnings
import weakref
from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib.util import find_spec
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from ms_ops.backends.hybrid import _lowering
from ms_ops.backends.hybrid._lowering import Layout, Lowered

# Bounded, since each shape is a library of its own, and a scan's shapes change with every frame.
_CACHED_LIBRARIES = 512
_MAX_ELEMENTS = 2**31 - 1  # Compiled code indexes with int32.


def why_not_compiling() -> str | None:
    """What keeps MindSpore's compiler from being used on this machine, or None."""
    if platform.machine() != "x86_64":
        return "what MindSpore's compiler builds has been verified only on x86-64"
    if shutil.which("g++") is None:
        return "MindSpore's compiler links with g++, which is not on PATH"
    if find_spec("decorator") is None:
        return "MindSpore's compiler imports 'decorator', which is not installed"
    return _worker.failure


def run(function: Callable[..., Any], *arguments: Any) -> Any:
    """Runs `function` compiled, or interpreted where it cannot be."""
    layouts = [
        Layout(value.shape, value.dtype.name) if isinstance(value, np.ndarray) else value
        for value in arguments
    ]
    library = _library(function, *layouts)
    if library is None:
        return function(*arguments)
    return library.launch([value for value in arguments if isinstance(value, np.ndarray)])


@lru_cache(_CACHED_LIBRARIES)
def _library(function: Callable[..., Any], *arguments: Layout | int) -> _Library | None:
    if why_not_compiling():
        return None
    lowered = _lowering.lower(function, arguments)
    if not all(0 < prod(shape) <= _MAX_ELEMENTS for shape, _ in lowered.inputs + lowered.outputs):
        return None
    return _worker.build(lowered)


class _Library:
    """A compiled function. It takes one array of pointers: callbacks, arguments, result."""

    def __init__(self, path: Path, lowered: Lowered) -> None:
        library = ctypes.CDLL(str(path))
        self.entry, self.lowered = library[f"{path.stem}_kernel"], lowered
        self.entry.restype = None
        weakref.finalize(self, ctypes.CDLL(None).dlclose, ctypes.c_void_p(library._handle))

    def launch(self, arrays: Sequence[np.ndarray]) -> Any:
        # Copies are dense, and aligned as the compiler assumes.
        inputs = [np.array(array, order="C") for array in arrays]
        outputs = [np.zeros(*layout) for layout in self.lowered.outputs]
        # A lowered function starts no thread and allocates nothing, so it calls no callback.
        callbacks = np.zeros(4, np.uintp)
        enter, done = np.ones(1, np.int32), np.zeros(1, np.int32)
        pointers = [array.ctypes.data for array in (callbacks, *inputs, *outputs, enter, done)]
        self.entry((ctypes.c_void_p * len(pointers))(*pointers))
        if not done[0]:
            raise RuntimeError("a compiled hybrid function did not run; choose backend 'python'")
        return outputs[0] if self.lowered.results == 1 else outputs[: self.lowered.results]


class _Worker:
    """The compiling process, started by the first request and stopped at exit."""

    def __init__(self) -> None:
        self.failure: str | None = None
        self._forget()
        os.register_at_fork(after_in_child=self._forget)
        atexit.register(self.stop)

    def _forget(self) -> None:
        self._process: Any = None
        self._lock = threading.Lock()

    def build(self, lowered: Lowered) -> _Library | None:
        tensors = lowered.inputs + lowered.outputs
        request = {"source": lowered.source, "name": _lowering.NAME, "tensors": tensors}
        with self._lock:
            try:
                return _Library(self._ask(json.dumps(request)), lowered)
            except OSError as error:
                self.stop()
                self.failure = f"MindSpore's compiler failed: {error}"
        warnings.warn(f"backend 'hybrid' interprets from now on: {self.failure}", RuntimeWarning, 2)
        return None

    def _ask(self, request: str) -> Path:
        if self._process is None:
            self._start()
        print(request, file=self._process.stdin, flush=True)
        reply = self._process.stdout.readline().rstrip("\n")
        if not reply:
            self._process.wait()
            self._log.seek(0)
            log = self._log.read().decode(errors="replace")
            # Later errors only follow from the first.
            cause = re.search(r"^\w+Error: (?!Traceback).{,200}", log, re.MULTILINE)
            raise ChildProcessError(cause[0] if cause else f"status {self._process.returncode}")
        return Path(reply)

    def _start(self) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, str(Path(__file__).with_name("_worker.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            # The caller's MindSpore settings name its own cache, dumps and cluster.
            env={name: value for name, value in os.environ.items() if not name.startswith("MS_")},
            start_new_session=True,  # Ctrl-C is for the caller.
        )

    def stop(self) -> None:
        if self._process is not None:
            self._process.communicate("\n")
            self._process = None
            self._log.close()


_worker = _Worker()
