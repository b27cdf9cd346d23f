import numpy as np

from tests.oracles.points_in_boxes import locate


def roipoint_pool3d(
    points, point_features, boxes3d, num_sampled_points=512, *, z_origin="bottom", real=np.float64
):
    rows = np.concatenate([points, point_features], axis=-1)
    pooled = np.zeros((*boxes3d.shape[:2], num_sampled_points, rows.shape[-1]))
    empty_flag = np.ones(boxes3d.shape[:2], np.int32)
    for scene, box in np.ndindex(empty_flag.shape):
        held = np.flatnonzero(locate(points[scene], boxes3d[scene, box], z_origin, real)[0])
        if len(held):
            pooled[scene, box] = rows[scene, np.resize(held, num_sampled_points)]
            empty_flag[scene, box] = 0
    return pooled, empty_flag
