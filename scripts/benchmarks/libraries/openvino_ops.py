"""OpenVINO, at float32 precision and on the inputs' own memory."""

from __future__ import annotations

import os
from importlib.metadata import version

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
