"""Takes a function's arguments to the selected backend: eagerly, in a graph, or on NumPy arrays.

MindSpore compiles `call` into graphs, so it keeps to the Python that MindSpore can parse. All else
here runs as plain Python, at call time or at compile time.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from ms_ops import autograd, routes, selection
from ms_ops._mindspore import eager
from ms_ops._mindspore.graphs import CompileTime, compiling, spelled_out
from ms_ops.arguments import are_tensors, plain_settings
from ms_ops.backends.base import counted_rows
from ms_ops.specs import SPECS
from ms_ops.tensors import dense

# What stands for an optional tensor that is None: see `schema.ABSENT`.
_ABSENT = np.zeros(1, np.int32)


def call(name: str, tensors: tuple[Any, ...], args: tuple[Any, ...]) -> Any:
    """Runs the operator `name`. `args` go to its spec's `describe`.

    The result is the kernel's output, or a tuple of them all, each cut to its counted rows.
    """

    # Defining a function here keeps amp from rewriting this one: see `_mindspore/precision.py`.
    def in_graph() -> Any:
        # The compiler gives a Tensor that varies the value zero, so it must be asked which do.
        return _bind(name, ops.isconstant(args), *tensors, *args)(*tensors)

    if compiling():
        return in_graph()
    return _call_eagerly(name, tensors, args)


def _call_eagerly(name: str, tensors: Sequence[Any], args: Sequence[Any]) -> Any:
    backend = selection.current_backend()
    settings = plain_settings(SPECS[name], args)
    on_tensors = are_tensors(SPECS[name], tensors)
    ranks = [None if each is None else len(each.shape) for each in tensors]
    route = routes.forward(name, ranks, backend, settings)
    if on_tensors:
        tensors = [_absent_tensor() if each is None else each for each in tensors]
        for tensor in tensors:
            eager.fill_lazy(tensor)
        return autograd.run(route, tensors)

    arrays = [_ABSENT if each is None else each for each in tensors]
    shapes, dtypes = zip(*[(array.shape, array.dtype.name) for array in arrays])
    checked = routes.checked(route, shapes, dtypes)
    if backend.arrays_go_to is not None:
        backend = selection.named_backend(backend.arrays_go_to)
    filled = backend.run(backend.accept(checked), [dense(array) for array in arrays])
    outputs = counted_rows(checked, filled)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


@cache
def _absent_tensor() -> Tensor:
    return Tensor(_ABSENT)


@CompileTime
def _bind(
    op: dict[str, Any], constant: dict[str, Any], *known: dict[str, Any]
) -> Callable[..., Any]:
    """Binds a call in a graph, from what the compiler knows of each argument."""
    spec = SPECS[op["value"]]
    name = spec.public_name
    if not constant["value"]:
        raise TypeError(f"{name}: in a graph, sizes, thresholds and modes must be constants")
    ranks: list[int | None] = []
    tensors = []
    for argument, tensor in zip(spec.tensors, known):
        if argument in spec.optional and tensor["dtype"] is None:
            ranks.append(None)
            tensors.append((_ABSENT.shape, _ABSENT.dtype.name))
            continue
        if not isinstance(tensor["dtype"], ms.dtype.TensorType):
            raise TypeError(f"{name}: in a graph, {argument} must be a Tensor")
        if -2 in tensor["shape"]:
            raise ValueError(f"{name}: the rank of {argument} is unknown; reshape it first")
        ranks.append(len(tensor["shape"]))
        tensors.append(autograd.shape_and_type(tensor))
    settings = plain_settings(spec, [arg["value"] for arg in known[len(spec.tensors) :]])
    route = routes.forward(spec.name, ranks, selection.current_backend(), settings)
    launch = autograd.bind(route, tensors)
    return _filling_in(launch, len(ranks)) if None in ranks else launch


def _filling_in(launch: Callable[..., Any], count: int) -> Callable[..., Any]:
    absent = _absent_tensor()

    def filled(tensors: tuple[Tensor | None, ...]) -> Any:
        return launch(*[absent if each is None else each for each in tensors])

    return spelled_out(filled, count)
