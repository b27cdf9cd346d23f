"""Which backend a call runs on."""

from __future__ import annotations

import importlib
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache

from ms_ops._mindspore.graphs import asking_thread
from ms_ops.backends import aot
from ms_ops.backends.base import Backend, device_backend
from ms_ops.chips import CHIPS

BACKENDS = {
    "ascend": "ascend.AscendBackend",
    "cpu": "cpu.CpuBackend",
    "hybrid": "hybrid.HybridBackend",
    "python": "hybrid.PythonBackend",
    "emulator": "emulator.EmulatorBackend",
}
SOCS = tuple(CHIPS)


class _ThreadChoice(threading.local):
    backend: Backend | None = None


_thread_choice = _ThreadChoice()
_choices_by_thread: dict[int | None, Backend] = {}
"""The same, for MindSpore's threads that compile a graph on another's behalf."""
_process_choice: Backend | None = None


def set_backend(name: str | None, soc: str | None = None) -> None:
    """Selects the backend for the whole process. None returns to the default.

    `name` is "ascend", "cpu", "hybrid", "python" or "emulator", and `soc` the chip to emulate.
    A backend that cannot run here raises `RuntimeError`.
    """
    global _process_choice
    _process_choice = None if name is None else named_backend(name, soc)
    aot.note_backend(name or "", for_thread=False)


def get_backend() -> str:
    """The name of the backend that a call from this thread would use."""
    return current_backend().name


def use_backend(name: str, soc: str | None = None) -> AbstractContextManager[None]:
    """Selects the backend for the calling thread, within a `with` block."""
    return using(named_backend(name, soc))


@contextmanager
def using(backend: Backend) -> Iterator[None]:
    previous = _thread_choice.backend
    _choose_for_thread(backend)
    try:
        yield
    finally:
        _choose_for_thread(previous)


def _choose_for_thread(backend: Backend | None) -> None:
    _thread_choice.backend = backend
    if backend is None:
        _choices_by_thread.pop(threading.get_ident(), None)
    else:
        _choices_by_thread[threading.get_ident()] = backend
    aot.note_backend(backend.name if backend else "", for_thread=True)


def current_backend() -> Backend:
    chosen = _thread_choice.backend or _choices_by_thread.get(asking_thread()) or _process_choice
    if chosen is not None:
        return chosen
    name = os.environ.get("MS_OPS_BACKEND")
    if name:
        return named_backend(name)
    name = device_backend()
    return _on_the_cpu() if name == "cpu" else named_backend(name)


def named_backend(name: str, soc: str | None = None) -> Backend:
    """The backend of this name, or an error that says why it cannot run."""
    if not isinstance(name, str) or name not in BACKENDS:
        raise ValueError(f"backend must be one of {', '.join(BACKENDS)}, got {name!r}")
    if name == "emulator" and soc is None:
        soc = os.environ.get("MS_OPS_SOC") or SOCS[0]
    if soc is not None and name not in ("emulator", "ascend"):
        raise ValueError(f"soc names an Ascend chip, and backend {name!r} has none; got {soc!r}")
    if soc is not None and soc not in SOCS:
        raise ValueError(f"soc must be one of {', '.join(SOCS)}, got {soc!r}")
    return _construct(name, soc)


def backend_class(name: str) -> type[Backend]:
    module, _, attribute = BACKENDS[name].partition(".")
    return getattr(importlib.import_module(f"ms_ops.backends.{module}"), attribute)


@cache
def _construct(name: str, soc: str | None) -> Backend:
    kind = backend_class(name)
    reason = kind.why_unavailable()
    if reason is not None:
        raise RuntimeError(f"backend {name!r} is not available: {reason}")
    return kind(soc)


@cache
def _on_the_cpu() -> Backend:
    reason = backend_class("cpu").why_unavailable()
    if reason is None:
        return named_backend("cpu")
    warnings.warn(f"ms_ops runs on the slow 'hybrid' backend: {reason}", RuntimeWarning, 2)
    return named_backend("hybrid")
