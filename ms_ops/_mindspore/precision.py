"""Keeping mixed precision away from coordinates, and from a primitive's buffers.

Level O1 rewrites a Cell's source instead of casting. It loses the functions of the Cell's own
module, and inlines others, wrongly at times, but leaves alone an imported function that defines
another. So every function with some logic that a Cell of ours calls is of that kind.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from mindspore import nn

from ms_ops._mindspore.names import private

Kind = TypeVar("Kind", bound=type)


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


def never_rewritten(kind: Kind) -> Kind:
    """Has level O1 call the class's Cells as they are. It can rewrite only simple ones."""
    private("unrewritten_cells").append(kind)
    return kind


def without_amp(cell: nn.Cell) -> nn.Cell:
    """The Cell itself, where level O2 has wrapped it to cast its output."""
    return cell._backbone if isinstance(cell, private("amp_wrapper")) else cell
