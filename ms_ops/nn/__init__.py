"""Cells that take the arguments of mmcv's modules. None has parameters."""

from ms_ops.nn.grouping import GroupAll, QueryAndGroup
from ms_ops.nn.roi_pooling import RoIAwarePool3d, RoIPointPool3d
from ms_ops.nn.sampling import PointsSampler
from ms_ops.nn.voxels import DynamicScatter, Voxelization

__all__ = [
    "DynamicScatter",
    "GroupAll",
    "PointsSampler",
    "QueryAndGroup",
    "RoIAwarePool3d",
    "RoIPointPool3d",
    "Voxelization",
]
