"""OpenVINO, at float32 precision and on the inputs' own memory."""

from __future__ import annotations

import os
from importlib.metadata import version
from typing import Any

import numpy as np
import openvino as ov
from openvino import opset13 as opset

from benchmarks.job import Calls, Job

VERSION = version("openvino")


def calls(job: Job) -> Calls:
    args = job.args
    if job.op == "nms3d":
        arrays = [args["boxes"][None][..., [0, 1, 3, 4, 6]].copy(), args["scores"][None, None]]
    else:
        arrays = [value for value in args.values() if isinstance(value, np.ndarray)]
    inputs = [opset.parameter(array.shape, array.dtype) for array in arrays]
    if job.op == "nms3d":
        limits = np.int32(len(args["boxes"])), np.float32(args["iou_threshold"]), np.float32(0)
        output = opset.nms_rotated(*inputs, *limits).output(0)
    elif job.op == "multi_scale_deformable_attn":
        output = _attend(inputs[0], *arrays[1:3], *inputs[3:]).output(0)
    elif job.op == "group_points":
        output = opset.gather(*inputs, 1 if args["channels_last"] else 2, batch_dims=1).output(0)
    else:
        settings = {
            "mode": args.get("mode", "bilinear"),
            "padding_mode": args.get("padding_mode", "zeros"),
        }
        output = opset.grid_sample(*inputs, {**settings, "align_corners": False}).output(0)
    config = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": len(os.sched_getaffinity(0)),
    }
    request = (
        ov.Core().compile_model(ov.Model([output], inputs), "CPU", config).create_infer_request()
    )

    def infer() -> np.ndarray:
        result = request.infer(arrays, share_inputs=True, share_outputs=True)[0]
        return result[:, 2] if job.op == "nms3d" else result

    return [infer]


def _attend(
    value: Any, shapes: np.ndarray, starts: np.ndarray, locations: Any, weights: Any
) -> Any:
    """Each head is an image of the batch, and each level is sampled and summed by itself."""
    batch, queries, heads, _, points = weights.shape
    maps, channels = batch * heads, value.shape[3]
    images = opset.reshape(opset.transpose(value, [0, 2, 3, 1]), [maps, channels, -1], False)
    grids = opset.subtract(opset.multiply(locations, np.float32(2)), np.float32(1))
    settings = {"mode": "bilinear", "padding_mode": "zeros", "align_corners": False}
    total = None
    for level, ((height, width), start) in enumerate(zip(shapes.tolist(), starts.tolist())):
        image = opset.slice(images, [start], [start + height * width], [1], [2])
        grid = opset.transpose(opset.gather(grids, level, 3), [0, 2, 1, 3, 4])
        weight = opset.transpose(opset.gather(weights, level, 3), [0, 2, 1, 3])
        sampled = opset.grid_sample(
            opset.reshape(image, [maps, channels, height, width], False),
            opset.reshape(grid, [maps, queries, points, 2], False),
            settings,
        )
        weighted = opset.multiply(sampled, opset.reshape(weight, [maps, 1, queries, points], False))
        summed = opset.reduce_sum(weighted, [3])
        total = summed if total is None else opset.add(total, summed)
    return opset.transpose(opset.reshape(total, [batch, -1, queries], False), [0, 2, 1])
