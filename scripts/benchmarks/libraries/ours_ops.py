"""ms_ops, as a user calls it: Tensors in, and the result fetched."""

from __future__ import annotations

import os

import mindspore as ms
from mindspore import Tensor, nn

import ms_ops
from benchmarks.job import Calls, Job
from benchmarks.libraries.mindspore_ops import fetching
from benchmarks.sparse_workloads import build

VERSION = ms_ops.__version__


def calls(job: Job) -> Calls:
    if job.isa:
        os.environ["MS_OPS_CPU_ISA"] = job.isa
    ms_ops.set_backend("cpu")
    if hasattr(ms_ops, job.op):
        return [fetching(getattr(ms_ops, job.op), job)]
    network = backbone(job).set_train(bool(job.gradients))
    inputs = [Tensor(job.args[name]) for name in ("features", "indices")]
    if not job.gradients:
        return [lambda: tuple(each.asnumpy() for each in network(*inputs))]
    weights = network.parameters_dict()
    # Without a loss, the gradient is that of the outputs' sum.
    step = ms.grad(lambda: network(*inputs)[0], None, [weights[name] for name in job.gradients])
    return [lambda: tuple(each.asnumpy() for each in step())]


def backbone(job: Job) -> nn.Cell:
    channels, shape = job.args["features"].shape[1], job.args["spatial_shape"]
    network = build(job.op, channels, shape)
    for name, parameter in network.parameters_dict().items():
        if name in job.args:
            parameter.set_data(Tensor(job.args[name]))
    return network
