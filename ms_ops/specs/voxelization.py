"""Putting points into the cells of a grid."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from ms_ops.schema import Attr, Floats, OpSpec, Output, Ranks, Sample, Signature
from ms_ops.sizes import MAX_AXIS
from ms_ops.specs import _arguments as check

_MOST_CELLS = 2**63 - 1  # A cell's key is its flat index.
_INPUTS, _BOUNDS = {"points": Floats("N C")}, {"C": (3, MAX_AXIS)}


def _float32s(name: str, values: Any, count: int) -> np.ndarray:
    if not isinstance(values, tuple):
        raise TypeError(f"{name} must be {count} numbers, got {values!r}")
    if len(values) != count:
        raise ValueError(f"{name} must be {count} numbers, got {len(values)}: {values}")
    if not all(isinstance(each, (int, float)) and not isinstance(each, bool) for each in values):
        raise TypeError(f"{name} must be {count} numbers, got {values!r}")
    if not all(abs(each) <= float(np.finfo(np.float32).max) for each in values):
        raise ValueError(f"{name} must be finite in float32, got {values}")
    return np.array(values, np.float32)


def grid(voxel_size: Any, coors_range: Any, range_name: str = "coors_range") -> dict[str, Attr]:
    """The attributes of a grid, each in x, y, z. The floats are already rounded to float32."""
    size, corners = _float32s("voxel_size", voxel_size, 3), _float32s(range_name, coors_range, 6)
    low, high = corners[:3], corners[3:]
    if not (size > 0).all():
        raise ValueError(f"voxel_size must be positive in float32, got {voxel_size}")
    if not (low < high).all():
        raise ValueError(
            f"{range_name} is empty: it must be the least x, y and z and then greater ones, "
            f"got {coors_range}"
        )
    with np.errstate(over="ignore"):
        lengths = ((high - low) / size).tolist()
    given = f"voxel_size {voxel_size} and {range_name} {coors_range}"
    for axis, length in zip("xyz", lengths):
        if length < 0.5:
            raise ValueError(f"{given} give no cell along {axis}: the range is under half a voxel")
        if length > MAX_AXIS:
            raise ValueError(
                f"{given} give {length:.3g} cells along {axis}, too many for int32 coordinates"
            )
    # A half rounds up, as in the kernels of mmcv and spconv.
    sides = tuple(math.floor(length + 0.5) for length in lengths)
    if math.prod(sides) > _MOST_CELLS:
        raise ValueError(f"{given} give a grid of {sides} cells, too large for 63-bit keys")
    return {"voxel_size": tuple(size.tolist()), "origin": tuple(low.tolist()), "grid_size": sides}


def limit(name: str, value: Any, low: int) -> int:
    """From `low` up, or -1 for none."""
    if isinstance(value, int) and value < low and value != -1:
        raise ValueError(f"{name} must be at least {low}, or -1 for no limit, got {value}")
    return check.integer(name, value, -1)


def _hard(
    cells: dict[str, Attr], max_points: int, max_voxels: int, padded: bool, row_per_point: bool
) -> Signature:
    """There are at most as many voxels as points, so either number gives enough rows."""
    rows, counted_by = "N" if row_per_point else "max_voxels", "" if padded else "count"
    return Signature(
        "voxelization",
        _INPUTS,
        {
            "voxels": Output(f"{rows} max_points C", "points", counted_by),
            "coors": Output(f"{rows} 3", "int32", counted_by),
            "num_points": Output(rows, "int32", counted_by),
            "count": Output("1", "int32"),
        },
        {
            **cells,
            "max_points": max_points,
            "max_voxels": max_voxels,
            "padded": int(padded),
            "row_per_point": int(row_per_point),
        },
        bounds=_BOUNDS,
    )


def _describe(
    ranks: Ranks,
    voxel_size: Any,
    coors_range: Any,
    max_points: Any,
    max_voxels: Any,
    deterministic: Any,
    row_per_point: bool,
) -> Signature:
    cells = grid(voxel_size, coors_range)
    limits = limit("max_points", max_points, 1), limit("max_voxels", max_voxels, 0)
    check.flag("deterministic", deterministic)
    if -1 in limits:
        outputs = {"coors": Output("N 3", "int32")}
        return Signature("dynamic_voxelization", _INPUTS, outputs, cells, bounds=_BOUNDS)
    return _hard(cells, *limits, padded=False, row_per_point=row_per_point)


def _describe_padded(
    ranks: Ranks, voxel_size: Any, coors_range: Any, max_points: Any, max_voxels: Any
) -> Signature:
    cells = grid(voxel_size, coors_range)
    limits = check.integer("max_points", max_points, 1), check.integer("max_voxels", max_voxels)
    return _hard(cells, *limits, padded=True, row_per_point=False)


_SMALL = (0.7, 1.1, 1.5), (-1.4, -2.2, -1.0, 2.1, 1.1, 2.0)  # 5 x 3 x 2 cells
_VAST = (2.0**-20, 2.0**-18, 2.0**-12), (-2.0, -2.0, -2.0, 2.0, 2.0, 2.0)  # 2^56 cells

_Draw = Callable[[Generator, tuple[int, int]], np.ndarray]


def _scattered(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    return rng.normal(size=shape)


def _repeated(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    """Few values, so that points share a cell of any grid and cells differ along one axis only."""
    return rng.choice(rng.normal(size=4), shape)


def _on_faces(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    """On the faces of `_SMALL`'s cells or a float32 step away, and some not finite."""
    points = rng.normal(size=shape).astype(np.float32)
    points[:, :3] = rng.integers(0, (6, 4, 3), (shape[0], 3)) * _SMALL[0] + _SMALL[1][:3]
    # Steps from zero would be subnormal, which not every device keeps.
    points = np.nextafter(points, points * rng.integers(0, 3, shape).astype(np.float32))
    spoiled = rng.choice([np.nan, np.inf, -np.inf, 3e38], shape)
    return np.where(rng.random(shape) < 0.04, spoiled, points)


def _sample(
    name: str,
    shape: tuple[int, int],
    limits: tuple[int, int],
    points: _Draw = _scattered,
    cells: tuple[Any, Any] = _SMALL,
) -> Sample:
    settings = dict(zip(("voxel_size", "coors_range", "max_points", "max_voxels"), cells + limits))
    return Sample(name, lambda rng: {"points": points(rng, shape), **settings})


VOXELIZATION = OpSpec(
    "voxelization",
    ("points",),
    _describe,
    samples=[
        _sample("typical", (65, 4), (3, 20000)),
        _sample("both_limits", (129, 4), (3, 17)),
        _sample("faces", (255, 5), (5, 40), _on_faces),
        _sample("vast_grid", (97, 3), (2, 65), _repeated, _VAST),
        _sample("no_points", (0, 4), (3, 5)),
        _sample("dynamic", (257, 5), (-1, -1), _on_faces),
    ],
    forms=[
        ((2,), *_SMALL, 3, 5, True, False),
        ((2,), *_SMALL, 3, 5, True, True),
        ((2,), *_SMALL, -1, -1, True, False),
    ],
)
VOXELIZATION_PADDED = OpSpec(
    "voxelization_padded",
    ("points",),
    _describe_padded,
    samples=[
        _sample("spare_rows", (63, 5), (3, 71)),
        _sample("full", (65, 9), (1, 7)),
        _sample("no_points", (0, 3), (2, 3)),
    ],
    forms=[((2,), *_SMALL, 3, 5)],
)
