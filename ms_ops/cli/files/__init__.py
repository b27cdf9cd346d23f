"""Reads users' scans and boxes. Every fault is a one-line `ValueError` or `OSError`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ms_ops.cli.files import arrays, clouds, columns, tables

_CLOUDS = {
    ".pcd": clouds.read_pcd,
    ".ply": clouds.read_ply,
    ".las": clouds.read_las,
    ".laz": clouds.read_las,
}
_TABLES = (".txt", ".csv", ".tsv", ".xyz")
BOX_SUFFIXES = (".npy", *_TABLES)
SCAN_SUFFIXES = (".bin", *BOX_SUFFIXES, *_CLOUDS)


def read_points(path: Path, width: int | None) -> np.ndarray:
    """A scan `[N, 3 or more]`: x, y, z, and the intensity if it has one. `width` is `--columns`."""
    suffix = path.suffix.lower()
    with _naming(path):
        if suffix == ".bin":
            scan = arrays.read_raw(path, width)
        elif suffix == ".npy":
            scan = arrays.read_npy(path)
        elif suffix in _TABLES:
            scan = tables.read(path, columns.SCAN)
        elif suffix in _CLOUDS:
            scan = _CLOUDS[suffix](path)
        else:
            raise ValueError(f"a scan's name must end in one of {' '.join(SCAN_SUFFIXES)}")
        if scan.ndim != 2 or scan.shape[1] < 3:
            raise ValueError(f"points must have shape (N, 3 or more), got {scan.shape}")
        if scan.shape[1] > scan.shape[0] and scan.shape[1] > 64:
            raise ValueError(f"shape {scan.shape} looks transposed; a row must be one point")
        if suffix == ".npy" and width not in (None, scan.shape[1]):
            raise ValueError(f"has {scan.shape[1]} columns, but --columns is {width}")
        if not np.isfinite(scan[:, :3]).all(axis=1).any():
            raise ValueError("holds no finite points")
    return scan


def read_boxes(path: Path) -> np.ndarray:
    """Boxes `[T, 7]`, without any class or velocities that follow."""
    table = path.suffix.lower() in _TABLES
    with _naming(path):
        boxes = tables.read(path, columns.BOXES) if table else arrays.read_npy(path)
        layout = "x, y, z_bottom, dx, dy, dz, yaw"
        if boxes.ndim != 2 or boxes.shape[1] < 7:
            raise ValueError(f"boxes must have shape (T, 7) or wider: {layout}; got {boxes.shape}")
        if boxes.shape[1] > 7:
            columns.refuse_leading_numbers(boxes)
        # In a plain [T, 7] array, which cannot mean anything else, such a box is just empty.
        bad = (boxes[:, 3:6] < 0).any(axis=1) | np.isnan(boxes[:, :7]).any(axis=1)
        if bad.any() and (table or boxes.shape[1] > 7):
            raise ValueError(
                f"box {bad.argmax()} has a negative size or a missing value; "
                f"a row must start with {layout}"
            )
    return boxes[:, :7]


def local_origin(scan: np.ndarray) -> np.ndarray:
    """What to subtract before float32, in which map coordinates would lose decimetres.

    It is zero for a scan in its sensor's frame.
    """
    xyz = scan[np.isfinite(scan[:, :3]).all(axis=1), :3]
    return np.round(np.median(xyz.astype(np.float64), axis=0) / 1024) * 1024


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ValueError(
            f'{path}: reading it needs {error.name}: pip install ".[io]" in the checkout'
        ) from None
    except ValueError as error:
        raise ValueError(f"{path}: {' '.join(str(error).split())}") from None
