"""Furthest-point sampling by position, by feature or by both, as 3DSSD does."""

from __future__ import annotations

from collections.abc import Sequence

from mindspore import Tensor, ops

from ms_ops._mindspore.precision import GeometryCell
from ms_ops.arguments import plain_each
from ms_ops.nn._base import blaming, check_cloud
from ms_ops.nn._picks import sample_range
from ms_ops.specs import _arguments as check


class PointsSampler(GeometryCell):
    """Samples consecutive ranges of a cloud, each in its own mode.

    Called with `points_xyz[B, N, 3]` and `features[B, C, N]`, it gives int32 `[B, total]`: each
    range's picks in turn, as indices into the whole cloud. The features may be None if every mode
    is "D-FPS". There is no gradient.

    Args:
        num_point: How many points to pick from each range.
        fps_mod_list: Each range's mode. "D-FPS" measures distance between positions. "F-FPS"
            measures it between positions and features joined, in float64 if either is and else in
            float32, and skips a point with a feature that is not finite. "FS" gives the picks of
            "F-FPS" and then those of "D-FPS", so twice `num_point`.
        fps_sample_range_list: Where each range ends and the next begins. The last may be -1, for
            the end of the cloud.

    >>> from mindspore import Tensor
    >>> from ms_ops import PointsSampler
    >>> points = Tensor([[[0.0, 0, 0], [1, 0, 0], [2, 0, 0]]])
    >>> PointsSampler([2], ["FS"])(points, Tensor([[[0.0, 9, 0]]])).asnumpy().tolist()
    [[0, 1, 0, 2]]
    """

    def __init__(
        self,
        num_point: Sequence[int],
        fps_mod_list: Sequence[str] = ("D-FPS",),
        fps_sample_range_list: Sequence[int] = (-1,),
    ) -> None:
        super().__init__()
        settings = plain_each(
            "PointsSampler",
            num_point=num_point,
            fps_mod_list=fps_mod_list,
            fps_sample_range_list=fps_sample_range_list,
        )
        with blaming(self):
            _check_settings(*settings)
        self.num_point, self.fps_mod_list, self.fps_sample_range_list = settings

    def construct(self, points_xyz: Tensor, features: Tensor | None = None) -> Tensor:
        check_cloud("PointsSampler", "points_xyz", points_xyz, features)
        picks: tuple[Tensor, ...] = ()
        begin = 0
        for position in range(len(self.num_point)):
            end = self.fps_sample_range_list[position]
            mode = self.fps_mod_list[position]
            picks += sample_range(points_xyz, features, begin, end, mode, self.num_point[position])
            begin = end
        return ops.cat(picks, 1) if len(picks) > 1 else picks[0]


def _check_settings(counts: tuple[int, ...], modes: tuple[str, ...], ends: tuple[int, ...]) -> None:
    names = "num_point, fps_mod_list and fps_sample_range_list"
    if not all(isinstance(setting, tuple) for setting in (counts, modes, ends)):
        raise TypeError(f"{names} must be lists, got {counts!r}, {modes!r} and {ends!r}")
    if not 0 < len(counts) == len(modes) == len(ends):
        lengths = f"{len(counts)}, {len(modes)} and {len(ends)}"
        raise ValueError(f"{names} must have one entry for each range, got {lengths} entries")
    for count, mode, end in zip(counts, modes, ends):
        check.integer("num_point", count)
        check.choice("fps_mod_list", mode, ("D-FPS", "F-FPS", "FS"))
        check.integer("fps_sample_range_list", end, -1)
    bounded = ends[:-1] if ends[-1] == -1 else ends
    if any(begin >= end for begin, end in zip((0, *bounded), bounded)):
        raise ValueError(
            f"fps_sample_range_list must rise from above 0, with -1 only last, got {list(ends)}"
        )
