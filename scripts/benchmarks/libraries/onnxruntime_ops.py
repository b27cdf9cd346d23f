"""ONNX Runtime."""

from __future__ import annotations

import os

import onnxruntime
from onnx import TensorProto, helper

from benchmarks.job import Calls, Job

VERSION = onnxruntime.__version__


def calls(job: Job) -> Calls:
    feeds = {name: job.args[name] for name in ("input", "grid")}
    mode = job.args.get("mode", "bilinear").removeprefix("bi")
    node = helper.make_node(
        "GridSample",
        list(feeds),
        ["sampled"],
        mode=mode,
        padding_mode=job.args.get("padding_mode", "zeros"),
    )
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, array.shape)
        for name, array in feeds.items()
    ]
    graph = helper.make_graph(
        [node],
        "sample",
        inputs,
        [helper.make_tensor_value_info("sampled", TensorProto.FLOAT, None)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return [lambda: session.run(None, feeds)[0]]
