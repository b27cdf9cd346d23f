"""The grid of a sparse tensor and the window that slides over it: their checks, and samples.

A site is a row of `indices`: the batch, then one coordinate for each axis of the grid. Kernels
always get three axes in their attributes, so a 2-D grid has a depth of 1.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from ms_ops.schema import INTS, Attr, Input
from ms_ops.specs import _arguments as check

Sides = tuple[int, ...]

MOST_OFFSETS = 2**15
_LONGEST_SIDE = 2**28  # A coordinate, moved by any window, then stays within int32.
_MOST_CELLS = 2**62


def Sites(rows: str, axes: int) -> Input:
    hint = f"a site is the batch and {axes} coordinates"
    return Input(f"{rows} {1 + axes}", INTS, hint=hint, batches="batch_size")


def Table(shape: str, into: str) -> Input:
    """For each offset in the window and each site, a row of other sites, or -1."""
    return Input(shape, ("int32",), index_range=(-1, into))


def per_axis(name: str, value: Any, axes: int, low: int) -> Sides:
    values = value if isinstance(value, tuple) else (value,) * axes
    if len(values) != axes:
        raise ValueError(f"{name} must be an integer or {axes} of them, got {value}")
    return tuple(check.integer(name, each, low, _LONGEST_SIDE) for each in values)


def in_3d(sides: Sides, neutral: int = 1) -> Sides:
    return (neutral,) * (3 - len(sides)) + sides


def grid(spatial_shape: Any, batch_size: Any) -> tuple[Sides, int]:
    if not isinstance(spatial_shape, tuple) or len(spatial_shape) not in (2, 3):
        raise ValueError(f"spatial_shape must be 2 or 3 integers, got {spatial_shape!r}")
    shape = per_axis("spatial_shape", spatial_shape, len(spatial_shape), 1)
    batches = check.integer("batch_size", batch_size)
    _check_keys_fit(shape, batches)
    return shape, batches


def _check_keys_fit(shape: Sides, batches: int) -> None:
    if max(batches, 1) * math.prod(shape) > _MOST_CELLS:
        raise ValueError(f"{batches} grids of shape {shape} have more than 2**62 cells")


class Window(NamedTuple):
    """Output site `o` reads, at offset `k`, the site `o * stride - padding + k * dilation`."""

    kernel_size: Sides
    stride: Sides
    padding: Sides
    dilation: Sides

    @classmethod
    def of(cls, axes: int, kernel_size: Any, stride: Any, padding: Any, dilation: Any) -> Window:
        window = cls(
            per_axis("kernel_size", kernel_size, axes, 1),
            per_axis("stride", stride, axes, 1),
            per_axis("padding", padding, axes, 0),
            per_axis("dilation", dilation, axes, 1),
        )
        if window.offsets > MOST_OFFSETS:
            raise ValueError(f"kernel_size {kernel_size} has more than {MOST_OFFSETS} cells")
        if max(window.spans) > _LONGEST_SIDE:
            raise ValueError(f"dilation {dilation} spreads the kernel over more than 2**28 cells")
        return window

    @classmethod
    def centred(cls, axes: int, kernel_size: Any, dilation: Any) -> Window:
        """A submanifold layer's."""
        window = cls.of(axes, kernel_size, 1, 0, dilation)
        if not all(size % 2 for size in window.kernel_size):
            raise ValueError(f"kernel_size must be odd, to have a centre, got {kernel_size}")
        return window._replace(padding=tuple(span // 2 for span in window.spans))

    @property
    def offsets(self) -> int:
        return math.prod(self.kernel_size)

    @property
    def spans(self) -> Sides:
        return tuple((size - 1) * gap + 1 for size, gap in zip(self.kernel_size, self.dilation))

    def out_shape(self, shape: Sides, batches: int) -> Sides:
        """A dense convolution's."""
        axes = zip(shape, self.padding, self.spans, self.stride)
        sides = tuple((side + 2 * pad - span) // step + 1 for side, pad, span, step in axes)
        if min(sides) < 1:
            raise ValueError(
                f"the kernel spans {self.spans} cells, which does not fit in spatial_shape {shape} "
                f"with padding {self.padding}"
            )
        if max(sides) > _LONGEST_SIDE:
            raise ValueError(f"padding {self.padding} makes a side longer than 2**28 cells")
        _check_keys_fit(sides, batches)
        return sides

    def reach(self) -> int:
        """The most output sites that read one input site."""
        axes = zip(self.kernel_size, self.stride, self.dilation)
        return math.prod(-(-size * math.gcd(step, gap) // step) for size, step, gap in axes)

    def attrs(self, shape: Sides, batches: int) -> dict[str, Attr]:
        return {
            "batch_size": batches,
            "spatial_shape": in_3d(shape),
            "out_shape": in_3d(self.out_shape(shape, batches)),
            "kernel_size": in_3d(self.kernel_size),
            "stride": in_3d(self.stride),
            "padding": in_3d(self.padding, 0),
            "dilation": in_3d(self.dilation),
        }


def draw_sites(rng: Generator, rows: int, shape: Sides, batches: int) -> np.ndarray:
    """Distinct sites in no order. On a large grid they crowd its first and last corners."""
    near = [np.unique(np.r_[: min(side, 5), max(side - 4, 0) : side]) for side in (batches, *shape)]
    cells = np.stack(np.meshgrid(*near, indexing="ij"), -1).reshape(-1, len(near))
    return rng.choice(cells, rows, replace=False).astype(np.int32)


def draw_tables(rng: Generator, offsets: int, inputs: int, outputs: int) -> dict[str, np.ndarray]:
    """Rules that pair some of the rows at each offset, and every output at the first."""
    sources = np.full((offsets, outputs), -1, np.int32)
    targets = np.full((offsets, inputs), -1, np.int32)
    for offset in range(offsets):
        most = min(inputs, outputs)
        pairs = rng.integers(most + 1) if offset else most
        read, written = rng.permutation(inputs)[:pairs], rng.permutation(outputs)[:pairs]
        sources[offset, written], targets[offset, read] = read, written
    return {"sources": sources, "targets": targets}
