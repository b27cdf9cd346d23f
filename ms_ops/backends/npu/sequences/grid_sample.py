"""The gradient to `grid_sample`'s input is summed in float32, then given its layout and type.

Each pixel's sum belongs to one core, so a grid that crowds onto a pixel would leave the others
idle. Where that could matter, such a pixel is summed in slices, into spare rows;
`aicore/grid_sample/grid_regions.h` tells how.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

from ms_ops.backends.npu.sequences._wiring import as_inputs
from ms_ops.backends.npu.sequences.axis_to_end import moved_unless
from ms_ops.inference import Call
from ms_ops.schema import Output, Signature

_SPARE = {"spare": Output("B^64 C^8", "float32"), "spare_pixels": Output("B^64 8", "int32")}


def _gradient(suffix: str, spare: dict[str, Output], signature: Signature) -> list[Signature]:
    *first, summing = moved_unless("channels_last", "input", signature)
    image = summing.inputs["input"]
    sums = {"sums": Output(f"{image.shape}^8", "float32")}
    outputs = {**sums, "grad_grid": signature.outputs["grad_grid"], **spare}
    finishing = Signature(
        f"grid_sample_grad_input{suffix}",
        {"input": image, **as_inputs(sums, spare)},
        {"grad_input": signature.outputs["grad_input"]},
        {"channels_last": signature.attrs["channels_last"]},
    )
    return [
        *first,
        replace(summing, kernel=f"grid_sample_grad{suffix}", outputs=outputs),
        finishing,
    ]


def _few_large_grids(call: Call) -> bool:
    """Many samples keep the cores busy by themselves, and a small grid is not probed for crowds."""
    batch, *points, _ = call.shapes[1]
    return batch <= 8 and math.prod(points) >= 1024


SEQUENCES = {"grid_sample_grad": partial(_gradient, "", {})}
SIZED_SEQUENCES = {"grid_sample_grad": (_few_large_grids, partial(_gradient, "_sliced", _SPARE))}
