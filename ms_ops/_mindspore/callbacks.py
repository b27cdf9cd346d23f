"""An `ops.Custom` that calls back into Python.

Such a primitive can take neither bfloat16 nor an empty tensor, so those get a function around it.
MindSpore compiles these functions into graphs, so they keep to the Python that it can parse.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from ms_ops._mindspore.custom import Bprop
from ms_ops._mindspore.graphs import spelled_out, with_bprop
from ms_ops._mindspore.names import private

Layout = tuple[tuple[int, ...], Any]
"""A tensor's shape and its MindSpore type."""


def callback(
    function: Callable[..., Any], inputs: int, out_shape: Any, out_dtype: Any, bprop: Bprop = None
) -> ops.Custom:
    """A primitive that calls `function(*arrays)`, which MindSpore then keeps for good."""
    primitive = ops.Custom(function, out_shape, out_dtype, "pyfunc", bprop)
    primitive.add_prim_attr("inputs_num", inputs)  # MindSpore would count `*arrays` as one.
    return primitive


def leave_dynamic_mode() -> None:
    """Has the eager callbacks that follow set up for the shapes that they are given.

    Under `recompute` and `set_inputs`, MindSpore resizes one kernel from call to call instead,
    which a callback does not survive. The switch cannot be read, and so not restored: the rest of
    that Cell gives the same values in the usual mode.
    """
    private("executor").set_cell_use_dynamic_shape_process(False)


def carried(dtype: Any) -> Any:
    """The type in which a callback gets or gives a tensor of this one."""
    return ms.float32 if dtype == ms.bfloat16 else dtype


def around_bfloat16(
    primitive: ops.Custom, inputs: Sequence[Layout], outputs: Sequence[Layout]
) -> Callable[..., Any]:
    """Casts on the way in and out. The casts have gradients of their own."""
    taken = tuple(carried(dtype) for _, dtype in inputs)
    given = tuple(dtype for _, dtype in outputs)

    def launch(tensors: tuple[Tensor, ...]) -> Any:
        results = primitive(*_cast(tensors, taken))
        return ops.cast(results, given[0]) if len(given) == 1 else _cast(results, given)

    return spelled_out(launch, len(taken))


def around_empties(
    function: Callable[[list[np.ndarray]], Sequence[np.ndarray]],
    inputs: Sequence[Layout],
    outputs: Sequence[Layout],
    bprop: Bprop,
) -> Callable[..., Any]:
    """Calls `function(arrays)` through a primitive that only the tensors with elements pass."""
    read, written = _filled(inputs), _filled(outputs)
    taken = tuple(carried(dtype) for _, dtype in inputs)
    shapes, given = zip(*outputs)
    # A token goes in and comes out first, since a primitive needs an input and an output.
    token = Tensor([0], ms.int32)
    slots = tuple(1 + written.index(i) if i in written else 0 for i in range(len(shapes)))

    def with_token(token: np.ndarray, *filled: np.ndarray) -> Any:
        arrays = [
            filled[read.index(i)] if i in read else np.empty(shape, ms.dtype_to_nptype(taken[i]))
            for i, (shape, _) in enumerate(inputs)
        ]
        results = function(arrays)
        return token, *(results[i] for i in written)

    primitive = callback(
        with_token,
        1 + len(read),
        ((1,), *(shapes[i] for i in written)),
        (ms.int32, *(carried(given[i]) for i in written)),
    )

    def launch(tensors: tuple[Tensor, ...]) -> Any:
        filled = [ops.cast(tensors[i], taken[i]) for i in read]
        found = primitive(token, *filled) if written else ()
        results = [
            ops.cast(found[slots[i]], given[i]) if slots[i] else ops.zeros(shapes[i], given[i])
            for i in range(len(shapes))
        ]
        return results[0] if len(results) == 1 else tuple(results)

    return with_bprop(launch, bprop, len(taken))


def _cast(tensors: Sequence[Tensor], dtypes: Sequence[Any]) -> tuple[Tensor, ...]:
    return tuple([ops.cast(tensors[i], dtypes[i]) for i in range(len(dtypes))])


def _filled(layouts: Sequence[Layout]) -> tuple[int, ...]:
    return tuple(position for position, (shape, _) in enumerate(layouts) if 0 not in shape)
