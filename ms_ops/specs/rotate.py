"""Quarter turns of an image."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ms_ops.schema import (
    ITEM_BYTES,
    Input,
    OpSpec,
    Output,
    Signature,
)
from ms_ops.specs import _arguments as check


def _describe(ranks: Sequence[int], angle: Any, axes: Any) -> Signature:
    (rank,) = ranks
    if rank < 2:
        raise ValueError(f"image must have at least 2 axes, got {rank}")
    check.number("angle", angle)
    if angle % 90 != 0:
        raise ValueError(f"angle must be a multiple of 90 degrees, got {angle}")
    if not isinstance(axes, tuple) or len(axes) != 2:
        raise ValueError(f"axes must be two integers, got {axes!r}")
    first, second = (check.integer("axes", axis, -rank, rank - 1) % rank for axis in axes)
    if first == second:
        raise ValueError(f"axes must differ, got {axes}")
    # Naming the axes in the other order reverses the turn, so kernels see them rising.
    turns = int(angle // 90) * (1 if first < second else -1) % 4
    rows, columns = sorted((first, second))
    sizes = [f"D{axis}" for axis in range(rank)]
    turned = sizes.copy()
    if turns % 2:
        turned[rows], turned[columns] = sizes[columns], sizes[rows]
    attrs = {"turns": turns, "row_axis": rows, "column_axis": columns}
    return Signature(
        "rotate",
        {"image": Input(" ".join(sizes), tuple(ITEM_BYTES))},
        {"rotated": Output(" ".join(turned), "image")},
        attrs,
        adjoint_attrs={**attrs, "turns": -turns % 4},
    )


ROTATE = OpSpec("rotate", ("image",), _describe, gradients=("image",))
