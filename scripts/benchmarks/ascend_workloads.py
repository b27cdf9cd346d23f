"""What scripts/cycles.py runs: each operator at the sizes of PointRCNN, Part-A2 or a BEV model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np

import ms_ops
from benchmarks import attention_workloads, bev_workloads, loss_workloads, voxel_workloads
from benchmarks.job import Job
from benchmarks.workloads import Jobs, with_gradients
from ms_ops import samples
from ms_ops.ops import sparse
from ms_ops.specs import SPECS

Workloads = dict[str, Callable[[], Job]]
_FIVE_COLUMNS = [0, 1, 3, 4, 6]


def workloads(j: Jobs) -> Workloads:
    """By name, which begins with the operator's. A gradient follows its forward."""
    listed: Workloads = {}
    groups = (_copies, _searches, _boxes, _voxels, _sites, _sparse_layers, _stacks)
    for name, make in (item for group in groups for item in group(j).items()):
        listed[name] = make
        gradients = SPECS[name.split()[0]].gradients
        if gradients and "uint8" not in name:
            listed[f"{name}, gradient"] = partial(_gradient, make, gradients)
    return listed


def _gradient(make: Callable[[], Job], names: tuple[str, ...]) -> Job:
    return with_gradients(make(), *names)


def _copies(j: Jobs) -> Workloads:
    def gather(shape: tuple[int, int, int], picks: int) -> Job:
        args = j.group(shape, (picks, 1)).args
        return Job(
            "gather_points", {"features": args["features"], "indices": args["indices"][..., 0]}
        )

    picks = (1024, 32)
    return {
        "rotate 720x1280": lambda: j.rotate((720, 1280)),
        "rotate 720x1280x3 uint8": lambda: j.rotate((720, 1280, 3), "uint8"),
        "group_points N=4096 C=96, 1024x32": lambda: j.group((1, 96, 4096), picks),
        "group_points N=16384 C=96, 1024x32": lambda: j.group((1, 96, 16_384), picks),
        "group_points N=16384 C=3, 4096x32": lambda: j.group((1, 3, 16_384), (4096, 32)),
        "group_points N=16384 C=96, 1024x32, channels last": lambda: j.group(
            (1, 16_384, 96), picks, channels_last=True
        ),
        "gather_points B=2 N=16384 C=64, 4096": lambda: gather((2, 64, 16_384), 4096),
        "bev_pool 6x59x16x44 C=80, 128x128": lambda: bev_workloads.small_pool(j),
        "bev_pool_v2 6x59x16x44 C=64, 128x128": lambda: bev_workloads.pool_v2(j),
        "three_interpolate B=4 C=128, 1024 to 4096": j.interpolate,
        "grid_sample 2x32x64x64": lambda: j.sample((2, 32, 64, 64)),
        "grid_sample 2x64x64x32, channels last": lambda: j.sample(
            (2, 64, 64, 32), channels_last=True
        ),
        "grid_sample 1x128x128x64, channels last": lambda: j.sample(
            (1, 128, 128, 64), channels_last=True
        ),
        "grid_sample 1x3x188x621": lambda: j.sample((1, 3, 188, 621)),
        "grid_sample 1x16x32x32x16, channels last": lambda: j.sample(
            (1, 16, 32, 32, 16), channels_last=True, align_corners=True
        ),
        "multi_scale_deformable_attn 4 levels from 25x42": lambda: attention_workloads.encoder(
            j, 25, 42
        ),
        "multi_scale_deformable_attn 6 cameras of 15x25": lambda: attention_workloads.cameras(j),
        "multi_scale_deformable_attn 2 maps of 50x50": lambda: attention_workloads.bev(j, 50),
    }


def _searches(j: Jobs) -> Workloads:
    def by_distances() -> Job:
        points = j.ahead()[:, ::8]
        distances = np.square(points[:, :, None] - points[:, None]).sum(axis=-1)
        return Job("furthest_point_sample_with_dist", {"points_dist": distances, "num_points": 512})

    def by_features() -> Job:
        args = {"points_xyz": j.ahead()[:, ::4], "features": j.values((1, 64, 4096))}
        return Job("furthest_point_sample_with_features", {**args, "num_points": 512})

    def ball() -> Job:
        args = {"xyz": j.ahead(), "center_xyz": j.ahead()[:, ::4]}
        return Job("ball_query", {"min_radius": 0.0, "max_radius": 0.5, "sample_num": 32, **args})

    return {
        "furthest_point_sample 16384 to 4096": lambda: j.furthest(j.ahead(), 4096),
        "furthest_point_sample 4096 to 1024": lambda: j.furthest(j.ahead()[:, ::4], 1024),
        "furthest_point_sample_with_dist 2048 to 512": by_distances,
        "furthest_point_sample_with_features 4096 to 512, C=64": by_features,
        "ball_query N=16384, 4096x32": ball,
        "knn N=16384, 4096 centres, k=16": j.knn,
        "three_nn 16384 from 4096": j.three_nn,
    }


def _boxes(j: Jobs) -> Workloads:
    def pairs(op: str, rows: int, columns: int) -> Job:
        boxes = j.boxes(rows + columns)
        return Job(op, {"boxes_a": boxes[:rows], "boxes_b": boxes[rows:]})

    def roipoint(batch: int, points: int, channels: int, boxes: int, picks: int) -> Job:
        picked = j.rng().integers(len(j.scenes.all_round), size=(batch, points))
        args = {
            "points": j.scenes.all_round[picked],
            "point_features": j.values((batch, points, channels)),
            "boxes3d": j.boxes(batch * boxes).reshape(batch, boxes, 7),
        }
        return Job("roipoint_pool3d", {**args, "num_sampled_points": picks})

    def padded() -> Job:
        return Job("nms3d_padded", {**j.nms(1000, 0.2).args, "max_output": 100})

    def rotated_pairs() -> Job:
        boxes = j.boxes(2000)[:, _FIVE_COLUMNS]
        return Job("box_iou_rotated", {"bboxes1": boxes[:1000], "bboxes2": boxes[1000:]})

    def rotated() -> Job:
        args = dict(j.nms(1000, 0.2).args)
        return Job("nms_rotated", {"dets": args.pop("boxes")[:, _FIVE_COLUMNS], **args})

    def circles() -> Job:
        args = j.nms(1000, 0).args
        return Job("circle_nms", {"dets": np.c_[args["boxes"][:, :2], args["scores"]], "thresh": 4})

    def mask() -> Job:
        return Job("nms3d_mask", {"boxes": j.boxes(1000), "iou_threshold": 0.2})

    def gather_mask() -> Job:
        return Job("gather_nms3d_mask", {"mask": samples.function_of("nms3d_mask")(**mask().args)})

    return {
        "points_in_boxes_part N=34688, 69 boxes": j.inside,
        "points_in_boxes_all N=34688, 69 boxes": lambda: replace(
            j.inside(), op="points_in_boxes_all"
        ),
        "roiaware_pool3d N=34688 C=16, 128 boxes of 14^3, max": j.pool,
        "roiaware_pool3d N=34688 C=16, 128 boxes of 14^3, avg": lambda: j.pool(mode="avg"),
        "roipoint_pool3d N=34688 C=16, 128 boxes of 512": j.roipoint,
        "roipoint_pool3d B=4 N=2048 C=8, 48 boxes of 48": lambda: roipoint(4, 2048, 8, 48, 48),
        "roipoint_pool3d N=16384 C=128, 128 boxes of 512": lambda: roipoint(
            1, 16_384, 128, 128, 512
        ),
        "boxes_overlap_bev 200x200": lambda: pairs("boxes_overlap_bev", 200, 200),
        "boxes_iou_bev 1000x1000": lambda: pairs("boxes_iou_bev", 1000, 1000),
        "boxes_iou3d 512x64": lambda: pairs("boxes_iou3d", 512, 64),
        "box_iou_rotated 1000x1000": rotated_pairs,
        "diff_iou_rotated_2d 4096 pairs": lambda: loss_workloads.pairs(j),
        "diff_iou_rotated_3d 4096 pairs": lambda: loss_workloads.pairs(j, with_heights=True),
        "nms3d 1000 at 0.2": lambda: j.nms(1000, 0.2),
        "nms3d 4096 at 0.8": lambda: j.nms(4096, 0.8),
        "nms3d_padded 1000 at 0.2, 100 kept": padded,
        "nms3d_normal 1000 at 0.2": lambda: replace(j.nms(1000, 0.2), op="nms3d_normal"),
        "nms_rotated 1000 at 0.2": rotated,
        "circle_nms 1000": circles,
        "nms3d_mask 1000 at 0.2": mask,
        "gather_nms3d_mask 1000": gather_mask,
    }


def _voxels(j: Jobs) -> Workloads:
    second = {"voxel_size": (0.05, 0.05, 0.1), "coors_range": (0, -40, -3, 70.4, 40, 1)}
    pillars = {"voxel_size": (0.16, 0.16, 4), "coors_range": (0, -39.68, -3, 69.12, 39.68, 1)}

    def voxelize(op: str, grid: Mapping[str, object], max_points: int) -> Job:
        points = np.pad(j.ahead()[0], ((0, 0), (0, 1)))
        return Job(op, {"points": points, **grid, "max_points": max_points, "max_voxels": 16_000})

    def scatter(grid: Mapping[str, object], channels: int, reduce_type: str) -> Job:
        coors = samples.function_of("voxelization")(**voxelize("voxelization", grid, -1).args)
        args = {"feats": j.values((len(coors), channels)), "coors": coors}
        return Job("dynamic_scatter", {**args, "reduce_type": reduce_type})

    return {
        "voxelization N=16384, dynamic": lambda: voxelize("voxelization", second, -1),
        "voxelization N=16384, voxels of 5": lambda: voxelize("voxelization", second, 5),
        "voxelization_padded N=16384, pillars of 32": lambda: voxelize(
            "voxelization_padded", pillars, 32
        ),
        "dynamic_scatter N=16384 C=4, voxels, mean": lambda: scatter(second, 4, "mean"),
        "dynamic_scatter N=16384 C=64, pillars, max": lambda: scatter(pillars, 64, "max"),
    }


def _sites(j: Jobs) -> Workloads:
    """SECOND's first layers and its last, on 13,000 of a scan's voxels in no order."""
    shape = (41, 1600, 1408)
    cells = np.floor((j.scenes.ahead - [0, -40, -3]) / [0.05, 0.05, 0.1]).astype(np.int32)[:, ::-1]
    cells = np.unique(cells[((cells >= 0) & (cells < shape)).all(axis=1)], axis=0)
    cells = j.rng().permutation(cells)[:13_000]

    def layer(op: str, scans: int) -> Job:
        indices = np.vstack([np.insert(cells, 0, scan, axis=1) for scan in range(scans)])
        args = {"indices": indices, "spatial_shape": shape, "batch_size": scans}
        args |= {"kernel_size": 3, "dilation": 1}
        if op != "submanifold_rules":
            args |= {"stride": 2, "padding": 1}
        if op == "sparse_rules":
            args["sites"] = samples.function_of("sparse_sites")(**args)
        return Job(op, args)

    def dense(channels_first: bool) -> Job:
        sites = np.insert(np.unique(cells // np.array([21, 8, 8], np.int32), axis=0), 0, 0, axis=1)
        args = {"features": j.values((len(sites), 128)), "indices": sites, "batch_size": 1}
        args |= {"spatial_shape": (2, 200, 176), "channels_first": channels_first}
        return Job("sparse_to_dense", args)

    windows = {"submanifold_rules": "3x3x3"}
    windows |= dict.fromkeys(("sparse_sites", "sparse_rules"), "3x3x3 by 2")
    return {
        **{
            f"{op} B={scans} N={13_000 * scans}, {window}": partial(layer, op, scans)
            for op, window in windows.items()
            for scans in (1, 4, 16)
        },
        "sparse_to_dense C=128, 2x200x176": lambda: dense(True),
        "sparse_to_dense C=128, 2x200x176, channels last": lambda: dense(False),
    }


def _sparse_layers(j: Jobs) -> Workloads:
    """On the voxels of a backbone's second stage, with windows of 3 x 3 x 3."""
    grid, window = ((20, 800, 704), 1), (3, 3, 3)

    @cache
    def tables(stride: int) -> dict[str, np.ndarray]:
        cells = np.floor((j.ahead()[0] - (0, -40, -3)) / (0.1, 0.1, 0.2))[:, ::-1]
        cells = np.unique(cells[((cells >= 0) & (cells < grid[0])).all(axis=1)], axis=0)
        indices = np.pad(cells, ((0, 0), (1, 0))).astype(np.int32)
        settings = (*grid, window, (stride,) * 3, (1, 1, 1), (1, 1, 1))
        sites = indices if stride == 1 else sparse.sparse_sites(indices, *settings)
        return dict(zip(("sources", "targets"), sparse.sparse_rules(indices, sites, *settings)))

    def rows(channels: int) -> np.ndarray:
        return j.values((tables(1)["targets"].shape[1], channels))

    def conv(inputs: int, outputs: int, stride: int) -> Job:
        args = {"features": rows(inputs), "weight": j.values((outputs, *window, inputs))}
        settings = {"kernel_size": window, "mirrored": False, "chunk": 512 // max(inputs, outputs)}
        return Job("sparse_conv", {**args, "bias": None, **tables(stride), **settings})

    def norm(channels: int, training: bool) -> Job:
        args = dict.fromkeys(("gamma", "beta", "mean", "variance"), j.values((channels,)))
        settings = {"eps": 1e-3, "momentum": 0.99, "training": training, "relu": True}
        return Job(
            "sparse_batch_norm", {"features": rows(channels), **args, "residual": None, **settings}
        )

    return {
        "sparse_conv C=4 to 16, submanifold": lambda: conv(4, 16, 1),
        "sparse_conv C=16 to 32, stride 2": lambda: conv(16, 32, 2),
        "sparse_conv C=64 to 64, submanifold": lambda: conv(64, 64, 1),
        "sparse_max_pool C=64, stride 2": lambda: Job(
            "sparse_max_pool", {"features": rows(64), **tables(2)}
        ),
        "sparse_batch_norm C=64, training": lambda: norm(64, True),
        "sparse_batch_norm C=64, testing": lambda: norm(64, False),
    }


def _stacks(j: Jobs) -> Workloads:
    """Two scans of unequal length, in which every eighth point is a centre."""
    xyz, counts = j.ahead()[0, ::2], np.array([5120, 3072], np.int32)
    centres, centre_counts = xyz[::8], counts // 8

    def ball() -> Job:
        settings = {"min_radius": 0.0, "max_radius": 0.8, "sample_num": 16}
        scans = {"xyz_batch_cnt": counts, "center_xyz_batch_cnt": centre_counts}
        return Job("stack_ball_query", {**settings, "xyz": xyz, "center_xyz": centres, **scans})

    def group() -> Job:
        args = {"features": j.values((len(xyz), 32)), "indices": ms_ops.ball_query(**ball().args)}
        args |= {"features_batch_cnt": counts, "indices_batch_cnt": centre_counts}
        return Job("stack_group_points", args)

    def nearest() -> Job:
        args = {"unknown": xyz, "unknown_batch_cnt": counts}
        return Job("stack_three_nn", {**args, "known": centres, "known_batch_cnt": centre_counts})

    def interpolate() -> Job:
        weight, idx = ms_ops.stack_three_nn(**nearest().args)
        args = {"features": j.values((len(centres), 32)), "idx": idx, "weight": weight}
        return Job("stack_three_interpolate", args)

    return {
        "stack_ball_query N=8192, 1024x16": ball,
        "stack_group_points N=8192 C=32, 1024x16": group,
        "stack_three_nn 8192 from 1024": nearest,
        "stack_three_interpolate C=32, 1024 to 8192": interpolate,
        "stack_farthest_point_sample 8192 to 2x512": lambda: Job(
            "stack_farthest_point_sample", {"xyz": xyz, "xyz_batch_cnt": counts, "npoint": 512}
        ),
        "voxel_query 2160 centres, range 4, K=16": lambda: voxel_workloads.voxel_query(j, rois=10),
    }
