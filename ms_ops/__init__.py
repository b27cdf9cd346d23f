"""3D-perception operators for MindSpore."""

import importlib
from types import ModuleType

from ms_ops.backends.cpu import get_num_threads, set_num_threads
from ms_ops.backends.emulator import record_launches
from ms_ops.mindir import load_mindir
from ms_ops.nn import (
    DynamicScatter,
    GroupAll,
    PointsSampler,
    QueryAndGroup,
    RoIAwarePool3d,
    RoIPointPool3d,
    Voxelization,
)
from ms_ops.ops.ball_query import ball_query
from ms_ops.ops.bev_pool import bev_pool, bev_pool_v2
from ms_ops.ops.boxes_iou import box_iou_rotated, boxes_iou3d, boxes_iou_bev, boxes_overlap_bev
from ms_ops.ops.circle_nms import circle_nms
from ms_ops.ops.diff_iou_rotated import diff_iou_rotated_2d, diff_iou_rotated_3d
from ms_ops.ops.dynamic_scatter import dynamic_scatter
from ms_ops.ops.furthest_point_sample import (
    furthest_point_sample,
    furthest_point_sample_with_dist,
    stack_farthest_point_sample,
)
from ms_ops.ops.grid_sample import grid_sample
from ms_ops.ops.group_points import gather_points, group_points, grouping_operation
from ms_ops.ops.knn import knn, stack_three_nn, three_nn
from ms_ops.ops.multi_scale_deformable_attn import multi_scale_deformable_attn
from ms_ops.ops.nms3d import nms3d, nms3d_normal, nms3d_padded, nms_rotated
from ms_ops.ops.nms3d_mask import gather_nms3d_mask, nms3d_mask
from ms_ops.ops.points_in_boxes import (
    points_in_boxes_all,
    points_in_boxes_cpu,
    points_in_boxes_part,
)
from ms_ops.ops.roiaware_pool3d import roiaware_pool3d
from ms_ops.ops.roipoint_pool3d import roipoint_pool3d
from ms_ops.ops.rotate import rotate
from ms_ops.ops.three_interpolate import stack_three_interpolate, three_interpolate
from ms_ops.ops.voxel_query import voxel_query
from ms_ops.ops.voxelization import voxelization, voxelization_padded
from ms_ops.selection import get_backend, set_backend, use_backend

__version__ = "0.1.0"

__all__ = [
    "DynamicScatter",
    "GroupAll",
    "PointsSampler",
    "QueryAndGroup",
    "RoIAwarePool3d",
    "RoIPointPool3d",
    "Voxelization",
    "ball_query",
    "bev_pool",
    "bev_pool_v2",
    "box_iou_rotated",
    "boxes_iou3d",
    "boxes_iou_bev",
    "boxes_overlap_bev",
    "circle_nms",
    "diff_iou_rotated_2d",
    "diff_iou_rotated_3d",
    "dynamic_scatter",
    "furthest_point_sample",
    "furthest_point_sample_with_dist",
    "gather_nms3d_mask",
    "gather_points",
    "get_backend",
    "get_num_threads",
    "grid_sample",
    "group_points",
    "grouping_operation",
    "knn",
    "load_mindir",
    "multi_scale_deformable_attn",
    "nms3d",
    "nms3d_mask",
    "nms3d_normal",
    "nms3d_padded",
    "nms_rotated",
    "points_in_boxes_all",
    "points_in_boxes_cpu",
    "points_in_boxes_part",
    "record_launches",
    "roiaware_pool3d",
    "roipoint_pool3d",
    "rotate",
    "set_backend",
    "set_num_threads",
    "stack_farthest_point_sample",
    "stack_three_interpolate",
    "stack_three_nn",
    "three_interpolate",
    "three_nn",
    "use_backend",
    "voxel_query",
    "voxelization",
    "voxelization_padded",
]


def __getattr__(name: str) -> ModuleType:
    """`ms_ops.sparse` loads on first use, since it hooks into MindSpore's graph compiler."""
    if name == "sparse":
        return importlib.import_module("ms_ops.sparse")
    raise AttributeError(f"module 'ms_ops' has no attribute {name!r}")
