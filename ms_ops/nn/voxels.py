"""Putting points into voxels, and reducing the points of each."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from mindspore import Tensor

from ms_ops._mindspore.objects import EagerOn
from ms_ops._mindspore.precision import GeometryCell
from ms_ops.arguments import plain_each
from ms_ops.nn._base import blaming
from ms_ops.ops.dynamic_scatter import dynamic_scatter
from ms_ops.ops.voxelization import voxelization
from ms_ops.specs import _arguments as check
from ms_ops.specs.voxelization import grid, limit


class Voxelization(GeometryCell, EagerOn):
    """`voxelization` with its settings fixed.

    Called with `points[N, C]`, it gives `(voxels, coors, num_points)`, or `coors[N, 3]` if a limit
    is -1. It takes a NumPy array too, in either mode, as dataset workers need. There is no
    gradient. `max_voxels` may be a pair, for training and for testing; a Cell is testing until
    `set_train()`. In graph mode, call `set_train(False)` before testing, or MindSpore reuses that
    graph for training. `grid_size` is the number of cells along x, y and z.

    >>> from mindspore import Tensor
    >>> from ms_ops import Voxelization
    >>> layer = Voxelization((1, 1, 1), (0, 0, 0, 4, 2, 1), 5, max_voxels=(1, 100))
    >>> layer.grid_size
    (4, 2, 1)
    >>> points = Tensor([[3.5, 0, 0], [0, 1.5, 0], [3, 0.5, 0]])
    >>> [layer.set_train(training)(points)[1].asnumpy().tolist() for training in (False, True)]
    [[[0, 0, 3], [0, 1, 0]], [[0, 0, 3]]]
    """

    eager_type = np.ndarray  # Dataset workers inherit graph mode.

    def __init__(
        self,
        voxel_size: Sequence[float],
        point_cloud_range: Sequence[float],
        max_num_points: int,
        max_voxels: int | Sequence[int] = 20000,
        deterministic: bool = True,
    ) -> None:
        super().__init__()
        size, corners, most_points, most_voxels, same = plain_each(
            "Voxelization",
            voxel_size=voxel_size,
            point_cloud_range=point_cloud_range,
            max_num_points=max_num_points,
            max_voxels=max_voxels,
            deterministic=deterministic,
        )
        pair = most_voxels if isinstance(most_voxels, tuple) else (most_voxels, most_voxels)
        with blaming(self):
            self.grid_size = grid(size, corners, "point_cloud_range")["grid_size"]
            self.max_num_points = limit("max_num_points", most_points, 1)
            if len(pair) != 2:
                raise ValueError(
                    f"max_voxels must be an integer or (training, testing), got {pair}"
                )
            self.max_voxels = tuple(limit("max_voxels", each, 0) for each in pair)
            self.deterministic = bool(check.flag("deterministic", same))
        self.voxel_size, self.point_cloud_range = size, corners

    def construct(self, points: Tensor) -> Tensor | tuple[Tensor, Tensor, Tensor]:
        return voxelization(
            points,
            self.voxel_size,
            self.point_cloud_range,
            self.max_num_points,
            self.max_voxels[0] if self.training else self.max_voxels[1],
            self.deterministic,
        )


class DynamicScatter(GeometryCell):
    """`dynamic_scatter` by the mean if `average_points`, and else by the maximum.

    Called with `points[N, C]` and `coors[N, 3]`, or `[N, 4]` with the batch first, it gives
    `(voxel_feats[M, C], voxel_coors)` in ascending order of the coordinates, with a gradient to the
    points. Rows may come in any order. As in mmcv, the grid is kept but does not change the result.

    >>> from mindspore import Tensor
    >>> from ms_ops import DynamicScatter
    >>> scatter = DynamicScatter((1, 1, 1), (0, 0, 0, 4, 2, 1), average_points=True)
    >>> coors = Tensor([[1, 0, 0, 3], [0, 0, 0, 3], [1, 0, 0, 3]])
    >>> [each.asnumpy().tolist() for each in scatter(Tensor([[1.0], [2], [4]]), coors)]
    [[[2.0], [2.5]], [[0, 0, 0, 3], [1, 0, 0, 3]]]
    """

    def __init__(
        self,
        voxel_size: Sequence[float],
        point_cloud_range: Sequence[float],
        average_points: bool,
    ) -> None:
        super().__init__()
        size, corners, mean = plain_each(
            "DynamicScatter",
            voxel_size=voxel_size,
            point_cloud_range=point_cloud_range,
            average_points=average_points,
        )
        with blaming(self):
            grid(size, corners, "point_cloud_range")
            self.average_points = bool(check.flag("average_points", mean))
        self.voxel_size, self.point_cloud_range = size, corners

    def construct(self, points: Tensor, coors: Tensor) -> tuple[Tensor, ...]:
        return dynamic_scatter(points, coors, "mean" if self.average_points else "max")
