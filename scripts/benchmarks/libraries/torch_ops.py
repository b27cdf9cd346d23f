"""PyTorch."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

import numpy as np
import torch

from benchmarks.job import Calls, Job
from benchmarks.libraries import torch_backbones, torch_sparse
from benchmarks.libraries.torch_boxes import clamped_outline

VERSION = torch.__version__


def calls(job: Job) -> Calls:
    if job.op.endswith("BackBone8x"):
        return torch_backbones.calls(torch_sparse, job)
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    args = {k: torch.from_numpy(v) if isinstance(v, np.ndarray) else v for k, v in job.args.items()}
    if job.bfloat16:
        args[job.bfloat16] = args[job.bfloat16].bfloat16()
    if "indices" in args:
        args["indices"] = args["indices"].long()
    inputs = [args[name].requires_grad_() for name in job.gradients]
    ways: dict[str, list[Any]] = {
        "grid_sample": [_grid_sample],
        "diff_iou_rotated_2d": [clamped_outline],
        "multi_scale_deformable_attn": [_attend],
        "bev_pool": [_bev_pool],
        "bev_pool_v2": [_bev_pool_v2],
        "rotate": [_rotate],
        "group_points": [_gather, _index_select],
        "three_interpolate": [_interpolate],
        "dynamic_scatter": [_scatter_max],
    }
    if not inputs:
        return [partial(_forward, way, args) for way in ways[job.op]]
    upstream = args.pop("grad")
    return [partial(_backward, way, args, inputs, upstream) for way in ways[job.op]]


def _forward(way: Any, args: dict[str, Any]) -> Any:
    return way(**args).numpy()


def _backward(way: Any, args: dict[str, Any], inputs: list[Any], upstream: Any) -> Any:
    output = way(**args)
    return tuple(g.numpy() for g in torch.autograd.grad(output, inputs, upstream.view_as(output)))


def _grid_sample(input: Any, grid: Any, channels_last: bool = False, **settings: Any) -> Any:
    # It wants one type for both, and a 16-bit grid cannot address a wide image's pixels.
    image = (input.movedim(-1, 1) if channels_last else input).float()
    sampled = torch.nn.functional.grid_sample(image, grid, align_corners=False, **settings)
    return sampled.movedim(1, -1) if channels_last else sampled


def _attend(
    value: Any,
    value_spatial_shapes: Any,
    value_level_start_index: Any,
    sampling_locations: Any,
    attention_weights: Any,
) -> Any:
    """Each head is an image of the batch, and each level is sampled and summed by itself."""
    images = value.permute(0, 2, 3, 1).flatten(0, 1)
    grids = (2 * sampling_locations - 1).transpose(1, 2).flatten(0, 1)
    weights = attention_weights.transpose(1, 2).flatten(0, 1)
    total: Any = 0
    for level, (height, width) in enumerate(value_spatial_shapes.tolist()):
        image = images.narrow(2, value_level_start_index[level], height * width)
        sampled = _grid_sample(image.unflatten(2, (height, width)), grids[:, :, level])
        total = total + (sampled * weights[:, None, :, level]).sum(-1)
    return total.view(len(value), -1, total.shape[-1]).transpose(1, 2).contiguous()


def _bev_pool(feats: Any, coords: Any, B: int, D: int, H: int, W: int) -> Any:
    """For rows that are all on the grid."""
    h, w, d, b = coords.long().T
    pooled = feats.new_zeros(B * D * H * W, feats.shape[1])
    pooled.index_add_(0, ((b * D + d) * H + h) * W + w, feats)
    return pooled.view(B, D, H, W, -1).movedim(-1, 1).contiguous()


def _bev_pool_v2(depth: Any, feat: Any, bev_feat_shape: list[int], **indices: Any) -> Any:
    """For intervals that follow each other, and share no cell."""
    starts, weights = indices["interval_starts"], depth.flatten()
    sums = torch.nn.functional.embedding_bag(
        indices["ranks_feat"],
        feat.flatten(0, 3),
        starts,
        mode="sum",
        per_sample_weights=weights.index_select(0, indices["ranks_depth"]),
    )
    pooled = feat.new_zeros(tuple(bev_feat_shape)).flatten(0, 3)
    pooled.index_copy_(0, indices["ranks_bev"].index_select(0, starts).long(), sums)
    return pooled.view(*bev_feat_shape).movedim(-1, 1).contiguous()


def _rotate(image: Any, angle: int, axes: list[int]) -> Any:
    return torch.rot90(image, -angle // 90, axes).contiguous()


def _gather(features: Any, indices: Any, channels_last: bool = False) -> Any:
    if channels_last:
        return features.gather(1, indices.flatten(1)[:, :, None].expand(-1, -1, features.shape[2]))
    return features.gather(2, indices.flatten(1)[:, None].expand(-1, features.shape[1], -1))


def _index_select(features: Any, indices: Any, channels_last: bool) -> Any:
    if channels_last:
        offsets = torch.arange(len(features))[:, None, None] * features.shape[1]
        return features.flatten(0, 1).index_select(0, (indices + offsets).flatten())
    return torch.stack([f.index_select(1, i.flatten()) for f, i in zip(features, indices)])


def _interpolate(features: Any, indices: Any, weight: Any) -> Any:
    return (_gather(features, indices).unflatten(2, (-1, 3)) * weight[:, None]).sum(-1)


def _scatter_max(feats: Any, coors: Any, reduce_type: str) -> Any:
    """For three coordinates below 2^20. Dropped rows share the lowest key."""
    keys = (coors.long() << torch.tensor([40, 20, 0])).sum(1).clamp(min=-1)
    voxels, inverse = keys.unique(return_inverse=True)
    pooled = feats.new_empty(len(voxels), feats.shape[1]).scatter_reduce(
        0, inverse[:, None].expand_as(feats), feats, "amax", include_self=False
    )
    return pooled[1:] if voxels[0] < 0 else pooled
