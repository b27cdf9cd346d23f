"""Reads scans and boxes, and checks `--plot`.

Every fault is a one-line `ValueError` or `OSError`.
"""

from __future__ import annotations

import importlib.util
from pathlib import Path
from tokenize import TokenError

import numpy as np


def check_plot(path: Path | None) -> None:
    """Refuses, before any work, a picture that could not be drawn after it."""
    if path and importlib.util.find_spec("matplotlib") is None:
        raise ValueError('--plot needs matplotlib: pip install ".[plot]" in the checkout')


def read_points(path: Path, columns: int | None) -> np.ndarray:
    """A scan `[N, 3 or more]`."""
    suffix = path.suffix.lower()
    if suffix not in (".npy", ".bin"):
        raise ValueError(f"{path}: a scan must be a .npy or a raw float32 .bin file")
    scan = _read_npy(path) if suffix == ".npy" else _read_raw(path, columns)
    if scan.ndim != 2 or scan.shape[1] < 3:
        raise ValueError(f"{path}: points must have shape (N, 3 or more), got {scan.shape}")
    if scan.shape[1] > scan.shape[0] and scan.shape[1] > 64:
        raise ValueError(f"{path}: shape {scan.shape} looks transposed; a row must be one point")
    if columns not in (None, scan.shape[1]):
        raise ValueError(f"{path}: has {scan.shape[1]} columns, but --columns is {columns}")
    if not np.isfinite(scan[:, :3]).all(axis=1).any():
        raise ValueError(f"{path}: holds no finite points")
    return scan


def read_boxes(path: Path) -> np.ndarray:
    """Boxes `[T, 7]`."""
    boxes = _read_npy(path)
    if boxes.ndim != 2 or boxes.shape[1] != 7:
        raise ValueError(
            f"{path}: boxes must have shape (T, 7): x, y, z_bottom, dx, dy, dz, yaw; "
            f"got {boxes.shape}"
        )
    return boxes


def _read_npy(path: Path) -> np.ndarray:
    try:
        # Mapped, so that a truncated file is found out before its stated size is allocated.
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, SyntaxError, TokenError) as error:  # NumPy parses the header as Python.
        cause = str(error).splitlines()[0]
        raise ValueError(f"{path}: truncated, or not a .npy file of numbers ({cause})") from None
    if array.dtype.kind not in "fiu":
        raise ValueError(f"{path}: must hold plain numbers, got {array.dtype}")
    return np.array(array, np.float64)


def _read_raw(path: Path, columns: int | None) -> np.ndarray:
    size = path.stat().st_size
    if columns is None:
        raise ValueError(
            f"{path}: a raw file does not state its width; give --columns (KITTI 4, nuScenes 5)"
        )
    if columns < 3:
        raise ValueError(f"--columns must be at least 3, got {columns}")
    if size % (4 * columns):
        raise ValueError(
            f"{path}: {size} bytes is not a whole number of {columns}-column float32 points; "
            "the file is truncated or --columns is wrong"
        )
    return np.fromfile(path, "<f4").reshape(-1, columns)
