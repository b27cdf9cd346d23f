"""Running our Python while MindSpore compiles a graph, and code that it can compile."""

from __future__ import annotations

import linecache
import sys
import threading
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from mindspore import Tensor, ops

from ms_ops._mindspore.names import private

_inferring: set[int] = set()
"""The threads that are within a `CompileTime`."""


def asking_thread() -> int | None:
    """Within a `CompileTime`, the thread that asked for the graph.

    MindSpore infers the branches of an `if` or a loop on threads of its own.
    """
    own = threading.get_ident()
    if own not in _inferring:
        return None
    codes = [private(name).__code__ for name in ("compile", "jit_compile")]
    asking = [
        thread
        for thread, innermost in sys._current_frames().items()
        if any(frame.f_code in codes for frame, _ in traceback.walk_stack(innermost))
    ]
    return asking[0] if asking and own not in asking else own


class CompileTime(ops.PrimitiveWithInfer):
    """A function that runs while a graph compiles, on what is known of its arguments.

    Unlike `constexpr` it sees each argument's `shape`, `dtype` and `value`, so it can read the
    shapes of Tensors that are not constant. It runs at every compilation, since its answer may
    depend on the selected backend.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(f"ms_ops.{function.__name__}")
        self.set_const_prim(True)
        self.add_prim_attr("constexpr_prim", True)
        self.add_prim_attr("forbid_reuse_result", True)
        self.function = function

    def __infer__(self, *args: dict[str, Any]) -> dict[str, Any]:
        _inferring.add(threading.get_ident())
        try:
            return {"dtype": None, "shape": None, "value": self.function(*args)}
        finally:
            _inferring.discard(threading.get_ident())

    def __call__(self, *args: Any) -> Any:
        """Outside a graph there is nothing to compile."""
        return None


class EagerOnly(ops.Primitive):
    """A function that the graph compiler does not look into.

    It parses every function that a `bprop` names, even in a branch that it then drops.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(f"ms_ops.{function.__name__}")
        self.function = function

    def __call__(self, *args: Any) -> Any:
        return self.function(*args)


class Deferred(CompileTime):
    """A function of constants, run anew wherever a graph or Python is about to use its result.

    The compiler keeps a Cell's parsed `bprop` for the second derivative, by when it has emptied
    every branch of the functions that it names. A function made here is parsed anew each time.
    """

    def __init__(self, in_graph: Callable[..., Any], eagerly: Callable[..., Any]) -> None:
        super().__init__(in_graph)
        self.eagerly = eagerly

    def __infer__(self, *args: dict[str, Any]) -> dict[str, Any]:
        return super().__infer__(*[each["value"] for each in args])

    def __call__(self, *args: Any) -> Any:
        return self.eagerly(*args)


@CompileTime
def compiling() -> bool:
    """True in a graph, and None when called eagerly."""
    return True


def tracing() -> bool:
    """Whether `jit` is tracing this eager call. It would keep NumPy's work as a constant."""
    return private("jit_context")() is not None


def spelled_out(function: Callable[[tuple[Any, ...]], Any], count: int) -> Callable[..., Any]:
    """`function(arguments)` as a function of `count` arguments."""
    return _written_for(count)["function"](function)


def with_bprop(
    launch: Callable[[tuple[Tensor, ...]], Any], bprop: Callable[..., Any] | None, count: int
) -> Callable[..., Any]:
    """`launch(tensors)` as a function of `count` Tensors, whose gradient is `bprop`.

    Apart from a primitive, only a Cell can have a gradient of its own in a graph.
    """
    if bprop is None:
        return spelled_out(launch, count)
    return _written_for(count)["Step"](launch, bprop)


@cache
def _written_for(count: int) -> dict[str, Any]:
    """The names of `spelled.py`, for `count` arguments.

    In a graph `*args` is refused in a `bprop`, in a Cell that has one, and in a function that a
    `CompileTime` returns. One tuple will not do in its place: the compiler puts 0 for each item
    that `construct` leaves unread, even if `bprop` reads it.
    """
    template = Path(__file__).with_name("spelled.py")
    names = ", ".join(f"a{position}" for position in range(count))
    source = template.read_text(encoding="utf-8").replace("ARGUMENTS", names)
    return executed(source, template, count)


def executed(source: str, beside: Path, serial: int) -> dict[str, Any]:
    """The names that generated `source` defines. The graph compiler can parse its functions.

    The compiler reads a function's source from `linecache`, and logs an error unless its file
    exists too. So each `serial` gets another spelling of the path of the file `beside`.
    """
    detour = "".join("/." if bit == "1" else "//." for bit in f"{serial:b}")
    file = f"{beside.parent}{detour}/{beside.name}"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    scope: dict[str, Any] = {"__name__": __name__}
    exec(compile(source, file, "exec"), scope)
    return scope
