"""Pooling the points of each box."""

from __future__ import annotations

from collections.abc import Sequence

from mindspore import Tensor

from ms_ops._mindspore.precision import GeometryCell
from ms_ops.arguments import plain_each
from ms_ops.nn._base import blaming
from ms_ops.ops.roiaware_pool3d import roiaware_pool3d
from ms_ops.ops.roipoint_pool3d import roipoint_pool3d
from ms_ops.specs import SPECS


class RoIAwarePool3d(GeometryCell):
    """`roiaware_pool3d` with its settings fixed.

    Called with `rois[R, 7]`, `pts[N, 3]` and `pts_feature[N, C]`, it gives `[R, X, Y, Z, C]`, with
    a gradient to the features.

    >>> from mindspore import Tensor
    >>> from ms_ops import RoIAwarePool3d
    >>> rois = Tensor([[0.0, 0, 0, 4, 2, 2, 0]])
    >>> pts = Tensor([[-1.0, 0, 1], [1, 0, 1], [1.5, 0, 1]])
    >>> pool = RoIAwarePool3d((2, 1, 1), mode="avg")
    >>> pool(rois, pts, Tensor([[1.0], [2], [4]])).asnumpy().ravel().tolist()
    [1.0, 3.0]
    """

    def __init__(
        self,
        out_size: int | Sequence[int],
        max_pts_per_voxel: int = 128,
        mode: str | int = "max",
        *,
        z_origin: str = "bottom",
    ) -> None:
        super().__init__()
        settings = plain_each(
            "RoIAwarePool3d",
            out_size=out_size,
            max_pts_per_voxel=max_pts_per_voxel,
            mode=mode,
            z_origin=z_origin,
        )
        with blaming(self):
            SPECS["roiaware_pool3d"].describe((2, 2, 2), *settings, False)
        self.out_size, self.max_pts_per_voxel, self.mode, self.z_origin = settings

    def construct(self, rois: Tensor, pts: Tensor, pts_feature: Tensor) -> Tensor:
        return roiaware_pool3d(
            rois,
            pts,
            pts_feature,
            self.out_size,
            self.max_pts_per_voxel,
            self.mode,
            z_origin=self.z_origin,
        )


class RoIPointPool3d(GeometryCell):
    """`roipoint_pool3d` with its settings fixed.

    Called with `points[B, N, 3]`, `point_features[B, N, C]` and `boxes3d[B, T, 7]`, it gives
    `(pooled[B, T, S, 3 + C], empty_flag[B, T])`, with no gradient.

    >>> from mindspore import Tensor
    >>> from ms_ops import RoIPointPool3d
    >>> points, features = Tensor([[[9.0, 0, 1], [1, 0, 1]]]), Tensor([[[5.0], [7]]])
    >>> pooled, empty = RoIPointPool3d(2)(points, features, Tensor([[[0.0, 0, 0, 4, 2, 2, 0]]]))
    >>> pooled.asnumpy().tolist(), empty.asnumpy().tolist()
    ([[[[1.0, 0.0, 1.0, 7.0], [1.0, 0.0, 1.0, 7.0]]]], [[0]])
    """

    def __init__(self, num_sampled_points: int = 512, *, z_origin: str = "bottom") -> None:
        super().__init__()
        settings = plain_each(
            "RoIPointPool3d", num_sampled_points=num_sampled_points, z_origin=z_origin
        )
        with blaming(self):
            SPECS["roipoint_pool3d"].describe((3, 3, 3), *settings)
        self.num_sampled_points, self.z_origin = settings

    def construct(
        self, points: Tensor, point_features: Tensor, boxes3d: Tensor
    ) -> tuple[Tensor, Tensor]:
        return roipoint_pool3d(
            points, point_features, boxes3d, self.num_sampled_points, z_origin=self.z_origin
        )
