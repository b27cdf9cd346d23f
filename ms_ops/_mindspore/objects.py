"""Objects that hold Tensors. In a graph, a Tensor that passes through one silently loses its
gradient, so there a plain dict stands for the object."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable
from itertools import islice
from typing import Any

import mindspore as ms
from mindspore import nn

from ms_ops._mindspore.names import private

_FRAMES_TO_THE_COMPILER = 8


def as_dict_in_graphs(kind: type, build: Callable[..., Any], add: Callable[..., Any]) -> None:
    """Has the compiler call `build` wherever the source calls the class.

    It would take `+` on two dicts for a merge, which drops the first one's Tensors. It calls
    `add(first, second, merge)` instead.
    """
    merge = type(private("dict_sum"))("dict_update")

    def dict_sum(first: dict[Any, Any], second: dict[Any, Any]) -> Any:
        return add(first, second, merge)

    private("graph_replacements").update({kind: build, private("dict_sum"): dict_sum})


class EagerObject:
    """An object that raises if it is given to a graph, which would take it for a constant."""

    why_not_in_graphs: str
    why_not_recomputed: str
    item_names: tuple[str, ...]

    def __getitem__(self, item: str) -> Any:
        """Here, not in a subclass. If a global's class has a base and its own `__getitem__`, the
        compiler subscripts that global in place of any local of its name."""
        if item not in self.item_names:
            names = ", ".join(self.item_names)
            raise KeyError(f"{type(self).__name__}: its items are {names}, got {item!r}")
        return getattr(self, item)

    @property
    def __ms_mutable__(self) -> bool:
        """MindSpore asks this of every argument of a graph."""
        raise TypeError(self.why_not_in_graphs)

    def refuse_the_compiler(self) -> None:
        """For a property that gives a Tensor. Within a list or a dict the object gets into a graph
        unasked, and the compiler then runs the property as Python."""
        for frame, _ in islice(traceback.walk_stack(sys._getframe()), _FRAMES_TO_THE_COMPILER):
            in_mindspore = frame.f_globals.get("__name__", "").startswith("mindspore.")
            if in_mindspore and frame.f_code.co_name in ("compile", "eval_script"):
                raise TypeError(self.why_not_in_graphs)

    def refuse_recompute(self) -> None:
        """Likewise. Eagerly, `recompute` gives a gradient only to arguments that are Tensors."""
        executor = private("executor")
        if executor.enable_grad() or not executor.grad_flag():
            return
        for frame, _ in traceback.walk_stack(sys._getframe()):
            recomputing = frame.f_code is private("recompute_forward").__code__
            if recomputing and _holds_an_object((frame.f_locals["args"], frame.f_locals["kwargs"])):
                raise TypeError(self.why_not_recomputed)


def _holds_an_object(value: Any) -> bool:
    if isinstance(value, (dict, list, tuple)):
        return any(map(_holds_an_object, value.values() if isinstance(value, dict) else value))
    return isinstance(value, EagerObject)


class EagerOn(nn.Cell):
    """A Cell that just runs its `construct` when Python calls it on an `eager_type`, where
    MindSpore would take that for a constant: in graph mode, and under `recompute`."""

    eager_type: type

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        on_one = any(isinstance(each, self.eager_type) for each in (*args, *kwargs.values()))
        if on_one and (self._recompute_cell is not None or ms.get_context("mode") == ms.GRAPH_MODE):
            return self.construct(*args, **kwargs)
        return super().__call__(*args, **kwargs)


def children(cell: nn.Cell) -> dict[str, nn.Cell]:
    """In order, repeats included, and without the one that `recompute` adds."""
    return {name: child for name, child in cell._cells.items() if name != "_recompute_cell"}


class PythonProperty:
    """Like `property`, but the compiler runs it as Python instead of compiling it."""

    def __init__(self, getter: Callable[[Any], Any]) -> None:
        self.getter = getter

    def __get__(self, owner: Any, kind: type | None = None) -> Any:
        return self if owner is None else self.getter(owner)
