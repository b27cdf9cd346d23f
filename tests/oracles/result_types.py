"""The type of each result, as the manual gives it: a type, an argument's type, or `REAL`."""

REAL = "float64 if any argument is, else float32"

_RESULTS = {
    "ball_query": ["int32", "int32"],
    "bev_pool": ["feats"],
    "bev_pool_v2": ["feat"],
    "box_iou_rotated": [REAL],
    "boxes_iou3d": [REAL],
    "boxes_iou_bev": [REAL],
    "boxes_overlap_bev": [REAL],
    "circle_nms": ["int64"],
    "diff_iou_rotated_2d": [REAL],
    "diff_iou_rotated_3d": [REAL],
    "dynamic_scatter": ["feats", "coors", "int32"],
    "furthest_point_sample": ["int32"],
    "furthest_point_sample_with_dist": ["int32"],
    "furthest_point_sample_with_features": ["int32"],
    "gather_nms3d_mask": ["int32", "int32"],
    "gather_points": ["features"],
    "grid_sample": ["input"],
    "group_offsets": ["points"],
    "group_points": ["features"],
    "knn": ["int32"],
    "multi_scale_deformable_attn": ["value"],
    "nms3d": ["int64"],
    "nms3d_mask": ["int16"],
    "nms3d_normal": ["int64"],
    "nms3d_padded": ["int32", "int32"],
    "nms_rotated": ["dets", "int64"],
    "points_in_boxes_all": ["int32"],
    "points_in_boxes_part": ["int32"],
    "roiaware_pool3d": ["pts_feature", "int32", "int32"],
    "roipoint_pool3d": ["point_features", "int32"],
    "rotate": ["image"],
    "same_sites": ["int32"],
    "sparse_batch_norm": ["features", "mean", "variance"],
    "sparse_conv": ["features"],
    "sparse_max_pool": ["features"],
    "sparse_rules": ["int32", "int32"],
    "sparse_sites": ["int32"],
    "sparse_to_dense": ["features"],
    "stack_ball_query": ["int32", "int32"],
    "stack_farthest_point_sample": ["int32"],
    "stack_group_points": ["features"],
    "stack_three_interpolate": ["features"],
    "stack_three_nn": [REAL, "int32"],
    "submanifold_rules": ["int32"],
    "three_interpolate": ["features"],
    "three_nn": [REAL, "int32"],
    "voxel_query": ["int32", "bool"],
    "voxelization": ["points", "int32", "int32"],
    "voxelization_padded": ["points", "int32", "int32", "int32"],
}


def result_types(name, args):
    """Those of optional results come last, whether or not they were asked for."""
    if name == "voxelization" and -1 in (args.get("max_points"), args.get("max_voxels")):
        return ["int32"]
    known = {key: value.dtype.name for key, value in args.items() if hasattr(value, "shape")}
    known[REAL] = "float64" if "float64" in known.values() else "float32"
    return [known.get(each, each) for each in _RESULTS[name]]
