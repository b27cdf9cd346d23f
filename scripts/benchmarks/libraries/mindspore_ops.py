"""MindSpore's own operators."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import mindspore as ms
import numpy as np
from mindspore import Tensor, ops

from benchmarks.job import Calls, Job

VERSION = ms.__version__


def calls(job: Job) -> Calls:
    stock: dict[str, Callable[..., Any]] = {
        "grid_sample": ops.grid_sample,
        "rotate": lambda image, angle, axes: ops.rot90(
            image, -angle // 90, tuple(axes)
        ).contiguous(),
        "group_points": lambda features, indices, channels_last: ops.gather(
            features, indices, 2, 1
        ),
    }
    return [fetching(stock[job.op], job)]


def fetching(function: Callable[..., Any], job: Job) -> Callable[[], Any]:
    """`function` on the job's arguments as Tensors, with the results brought back as arrays."""
    ops.zeros(1).asnumpy()  # Starts the runtime, whose memory is not the operator's.
    args = {
        name: Tensor(value, ms.bfloat16 if name == job.bfloat16 else None)
        if isinstance(value, np.ndarray)
        else value
        for name, value in job.args.items()
    }
    call: Callable[[], Any] = partial(function, **args)
    if job.graph:

        @ms.jit
        def compiled(first: Tensor, second: Tensor) -> Tensor:
            return function(first, second)

        call = partial(compiled, *args.values())
    if job.gradients:
        inputs = [args.pop(name) for name in job.gradients]
        upstream = args.pop("grad")

        def first_output(*given: Tensor) -> Tensor:
            result = function(**dict(zip(job.gradients, given)), **args)
            return result[0] if isinstance(result, tuple) else result

        backward = ops.GradOperation(get_all=True, sens_param=True)(first_output)
        call = partial(backward, *inputs, upstream)

    def fetch() -> Any:
        result = call()
        return (
            tuple([t.asnumpy() for t in result]) if isinstance(result, tuple) else result.asnumpy()
        )

    return fetch
