"""What is measured without a peer: a tiny call's overhead."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from mindspore import Tensor

from ms_ops import samples
from ms_ops.backends import aot
from ms_ops.specs import SPECS


def tiny_calls() -> list[list[str]]:
    """Each operator's first sample, beside its bare `ops.Custom` on the same Tensors."""
    rows = []
    for name in ("group_points", "rotate", "grid_sample", "roiaware_pool3d", "nms3d", "ball_query"):
        function, args = samples.function_of(name), samples.draw(SPECS[name].samples[0], "float32")
        call, arrays = samples.kernel_calls(function, args)[-1]
        tensors = {k: Tensor(v) if isinstance(v, np.ndarray) else v for k, v in args.items()}
        ours, bare = _interleaved(
            (function, [], tensors), (aot.primitive(call, None), list(map(Tensor, arrays)), {})
        )
        rows.append([name, f"{ours:.0f}", f"{bare:.0f}", f"{ours / bare:.2f}"])
    return rows


def _interleaved(*calls: tuple[Callable[..., Any], list[Any], dict[str, Any]]) -> np.ndarray:
    """The median microseconds of each call, taken in turns."""
    times = np.zeros((1000, len(calls)))
    for turn, position in np.ndindex(times.shape):
        function, args, named = calls[position]
        start = time.perf_counter()
        result = function(*args, **named)
        (result[0] if isinstance(result, tuple) else result).asnumpy()
        times[turn, position] = time.perf_counter() - start
    return 1e6 * np.median(times, axis=0)
