"""Quarter turns of an image."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from ms_ops.schema import ITEM_BYTES, Input, OpSpec, Output, Sample, Signature
from ms_ops.sizes import Shape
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


def _sample(
    name: str, shape: Shape, angle: int, axes: tuple[int, int] = (0, 1), integers: str = ""
) -> Sample:
    def draw(rng: Any) -> dict[str, Any]:
        image = rng.normal(size=shape)
        if integers:
            image = rng.integers(-(2**63), 2**63, shape).astype(integers)
        return {"image": image, "angle": angle, "axes": axes}

    return Sample(name, draw)


ROTATE = OpSpec(
    "rotate",
    ("image",),
    _describe,
    samples=[
        _sample("quarter", (17, 33), 90),
        _sample("half_with_channels", (7, 9, 3), 180),
        _sample("back_batched", (2, 2, 15, 9), -90, (2, 3)),
        _sample("whole_turn", (3, 5), 360),
        _sample("axes_apart_and_falling", (2, 3, 2, 5, 2), 450, (-2, 1)),
        _sample("one_row", (1, 31), 270),
        _sample("uint8_colour", (18, 35, 3), 90, integers="uint8"),
        _sample("uint8_half", (5, 33), -180, integers="uint8"),
        _sample("int64", (5, 9), 270, integers="int64"),
        _sample("no_rows", (0, 4, 3), 90),
    ],
    # The CPU takes any rank, and an NPU's tensors have at most 8 axes.
    forms=[
        ((rank,), angle, axes)
        for rank in range(2, 9)
        for angle in (0, 90, 180)
        for axes in combinations(range(rank), 2)
    ],
    gradients=("image",),
    linear=("image",),
    tolerance=0.0,  # Values are only moved.
)
