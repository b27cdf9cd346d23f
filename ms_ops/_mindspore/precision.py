"""Keeping mixed precision away from coordinates, and from a primitive's buffers.

Level O1 rewrites a Cell's source instead of casting. It loses the functions of the Cell's own
module, and inlines others, wrongly at times, but leaves alone an imported function that defines
another. So every function with some logic that a Cell of ours calls is of that kind.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import mindspore as ms
from mindspore import Tensor, nn, ops

from ms_ops._mindspore.graphs import EagerOnly, compiling
from ms_ops._mindspore.names import private

Code = TypeVar("Code")


@contextmanager
def without_casts() -> Iterator[None]:
    """Within the block, primitives get the very Tensors that Python hands them.

    Under `to_float`, and so at amp levels O2 and O3, PyNative casts a primitive's floats after
    Python has seen them. They would no longer be the types that the outputs were inferred from.
    """
    executor, unset = private("executor"), private("MixedPrecisionType").NOTSET
    executor.set_mixed_precision_type(unset, is_push=True)
    try:
        yield
    finally:
        executor.set_mixed_precision_type(unset, is_push=False)


class GeometryCell(nn.Cell):
    """A Cell that runs in float32 when mixed precision asks for float16 or bfloat16.

    At 100 m from the sensor float16 coordinates are 6 cm apart, and bfloat16 ones 50 cm.
    `to_float` has no way to spare a Cell, but reaches each through `add_flags`.
    """

    def add_flags(self, **flags: Any) -> GeometryCell:
        if flags.get("fp16") or flags.get("bf16"):
            flags.update(fp16=False, bf16=False, fp32=True)
        return super().add_flags(**flags)


def never_rewritten(code: Code) -> Code:
    """Has level O1 call a function, or the Cells of a class and its subclasses, as they are."""
    private("unrewritten_cells" if isinstance(code, type) else "unrewritten_functions").append(code)
    return code


def without_amp(cell: nn.Cell) -> nn.Cell:
    """The Cell itself, where level O2 has wrapped it to cast its output."""
    return cell._backbone if isinstance(cell, private("amp_wrapper")) else cell


def uncast_matmul(transpose_a: bool, transpose_b: bool) -> Callable[[Tensor, Tensor], Tensor]:
    """`ops.MatMul`, out of the reach of amp level "auto", which would round its matrices."""
    primitive = ops.MatMul(transpose_a, transpose_b)
    lists_nothing: tuple[Any, ...] = (private("AmpLevel").AmpAuto, ms.float16, [], [])

    def in_graph(a: Tensor, b: Tensor) -> Tensor:
        return primitive(a, b)

    # The compiler prefers a function's own strategy to its caller's.
    in_graph.amp_strategy = private("create_amp_strategy")(*lists_nothing)  # type: ignore[attr-defined]

    @EagerOnly
    def eagerly(a: Tensor, b: Tensor) -> Tensor:
        with private("AmpDecorator")(*lists_nothing):
            return primitive(a, b)

    def matmul(a: Tensor, b: Tensor) -> Tensor:
        return in_graph(a, b) if compiling() else eagerly(a, b)

    return matmul
