"""Each convolution of a backbone, as a share of the rate of NumPy's large float32 product."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from mindspore import Tensor

import ms_ops.sparse as spconv
from benchmarks import report
from benchmarks.job import Job
from benchmarks.libraries.ours_ops import backbone
from benchmarks.worker import TIMED_SECONDS, repeat, wait_until_idle
from ms_ops import samples
from ms_ops.ops.sparse import sparse_conv


def _seconds(call: Callable[[], Any]) -> float:
    """The fastest call's, since a ratio of medians would follow the host's other load."""
    wait_until_idle()
    return min(repeat(call, 2 * TIMED_SECONDS, 5))


def print_shares(job: Job) -> None:
    square = np.ones((2048, 2048), np.float32)
    sgemm = 2 * len(square) ** 3 / _seconds(lambda: square @ square)
    network, rows = backbone(job), []
    features, indices = (Tensor(job.args[name]) for name in ("features", "indices"))
    x = spconv.SparseConvTensor(features, indices, job.args["spatial_shape"], 1)
    for name, layer in network.cells_and_names():
        if not isinstance(layer, spconv.SubMConv3d | spconv.SparseConv3d):
            continue
        tables = [table.asnumpy() for table in layer._rules(x)[1:]]
        args = {
            "features": x.features.asnumpy(),
            "weight": layer.weight.asnumpy(),
            "bias": None,
            **dict(zip(("sources", "targets"), tables)),
            "kernel_size": layer.kernel_size,
            "mirrored": layer.subm,
            "chunk": layer.chunk,
        }
        x, pairs = layer(x), np.count_nonzero(tables[0] >= 0)
        floor = 2 * pairs * layer.in_channels * layer.out_channels / sgemm
        forward = _seconds(partial(sparse_conv, **args))
        backward = _seconds(samples.backward(sparse_conv, args, x.features.asnumpy()))
        rows.append(
            [
                name.removesuffix(".0"),
                f"{layer.in_channels} to {layer.out_channels}",
                f"{pairs:,}",
                *(report.milliseconds(1e3 * forward), f"{floor / forward:.0%}"),
                *(report.milliseconds(1e3 * backward), f"{2 * floor / backward:.0%}"),
            ]
        )
    header = ["Layer", "Channels", "Pairs", "Forward, ms", "Share", "Gradients, ms", "Share"]
    report.print_table(f"{job.op}'s layers, beside {sgemm / 1e9:.0f} GFLOP/s", header, rows)
