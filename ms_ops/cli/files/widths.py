"""Whether the numbers of a raw file can be a float32 scan of the width that was given.

In a scan each column has its own spread of values. Cut into rows of another width, the same
numbers wander through the columns, so some other width tells their sizes better.
"""

from __future__ import annotations

from functools import cache

import numpy as np

_WIDTHS = range(3, 17)
_LEAST_ROWS, _MOST_ROWS, _BINS = 64, 50_000, 16
_LEAST_VALUES = 4000
"""A smaller crop may repeat by chance, at the length of its scan lines."""
_TELLING = 0.15
"""Nats that a width must tell of a number's size. Scans in their own width give 0.3 or more."""
_OR_NPY = "if the width is right, save the scan as .npy"


def check(scan: np.ndarray) -> None:
    width = scan.shape[1]
    rows = scan[:_MOST_ROWS]
    if _is_another_type(rows):
        raise ValueError(
            f"with --columns {width}, the numbers are not little-endian float32 coordinates; "
            "a scan of float64 or of integers must be saved as .npy"
        )
    if rows.size < _LEAST_VALUES:
        return
    better = _whole_width(rows.ravel(), _better_width(rows.ravel(), width))
    if better != width:
        raise ValueError(
            f"the numbers repeat every {better}, not every {width}: "
            f"try --columns {better}; {_OR_NPY}"
        )


def _is_another_type(rows: np.ndarray) -> bool:
    """The low half of a float64 is an absurd float32, unless it was widened and has few bits."""
    sizes = np.abs(rows[:, :3])
    # Infinity and the largest float32 are how some drivers mark a ray that did not return.
    absurd = ((sizes > 1e12) & (sizes < 1e38)) | ((sizes > 0) & (sizes < 1e-37))
    if absurd.sum() > 0.02 * absurd.size:
        return True
    tails = rows.ravel().view("<u4") << 3
    return len(rows) >= _LEAST_ROWS and not tails[::2].any() and tails[1::2].any()


def _better_width(values: np.ndarray, given: int) -> int:
    """The least width that fits clearly better, or else the given one."""
    places = np.flatnonzero(np.isfinite(values) & (values != 0))
    values = values[places]
    if len(np.unique(values)) ** 2 <= 4 * len(values):  # A lattice repeats at many widths.
        return given
    bins = np.searchsorted(np.quantile(values, np.arange(1, _BINS) / _BINS), values)

    @cache
    def told(width: int) -> float:
        """The mutual information of a number's bin and its column, less what chance gives."""
        counts = np.bincount(places % width * _BINS + bins, minlength=width * _BINS)
        joint = counts.reshape(width, _BINS) / len(bins)
        apart = np.outer(joint.sum(1), joint.sum(0))
        seen = joint > 0
        chance = (width - 1) * (_BINS - 1) / (2 * len(bins))
        return float((joint[seen] * np.log(joint[seen] / apart[seen])).sum() - chance)

    # Rows may well differ by turns, as a scanner's beams do, so a multiple proves nothing.
    others = [width for width in _WIDTHS if width % given and told(width) > _TELLING]
    better = [width for width in others if told(width) > told(given) + _TELLING / 2]
    as_good = [width for width in others if given % width == 0 and told(width) > 0.98 * told(given)]
    return (*better, *as_good, given)[0]


def _whole_width(values: np.ndarray, width: int) -> int:
    """A multiple of `width`, if the rows between hold colours, normals or counts for x and y."""

    def share_of_places(start: int, step: int) -> float:
        """Of the rows that are neither within 1 nor have a column of whole numbers."""
        xy = np.column_stack([values[start:-1:step], values[start + 1 :: step]])
        xy = xy[np.isfinite(xy).all(axis=1) & xy.any(axis=1)]
        if len(xy) < _LEAST_ROWS // 4:
            return np.nan
        return (np.abs(xy) > 1.001).any(axis=1).mean() * (xy != np.round(xy)).any(axis=0).all()

    for whole in range(2 * width, _WIDTHS.stop, width):
        first, *others = (share_of_places(start, whole) for start in range(0, whole, width))
        if first > 0.3 and all(each == 0 for each in others):
            return whole
    return width
