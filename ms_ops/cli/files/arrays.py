"""`.npy` files, and raw float32 scans."""

from __future__ import annotations

from pathlib import Path
from tokenize import TokenError

import numpy as np

from ms_ops.cli.files import widths


def read_npy(path: Path) -> np.ndarray:
    try:
        # Mapped, so that a truncated file is found out before its stated size is allocated.
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, SyntaxError, TokenError) as error:  # NumPy parses the header as Python.
        cause = str(error).splitlines()[0]
        raise ValueError(f"truncated, or not a .npy file of numbers ({cause})") from None
    if array.dtype.kind not in "fiu":
        raise ValueError(f"must hold plain numbers, got {array.dtype}")
    return np.array(array, np.float64)


def read_raw(path: Path, width: int | None) -> np.ndarray:
    size = path.stat().st_size
    if width is None:
        raise ValueError(
            "a raw file does not state its width; give --columns (KITTI 4, nuScenes 5)"
        )
    if width < 3:
        raise ValueError(f"--columns must be at least 3, got {width}")
    if size % (4 * width):
        raise ValueError(
            f"{size} bytes is not a whole number of {width}-column float32 points; "
            "the file is truncated or --columns is wrong"
        )
    scan = np.fromfile(path, "<f4").reshape(-1, width)
    widths.check(scan)
    return scan
