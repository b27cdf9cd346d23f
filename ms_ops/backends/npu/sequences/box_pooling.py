"""The poolings of points in boxes.

Each opens with a census: a launch that finds which points lie in which boxes, and counts them. The
cores share the pooling by those counts. `aicore/common/box_layout.h` describes its two outputs.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ms_ops.schema import Input, Output, Signature


def _census(kernel: str, signature: Signature, points: str, boxes: str) -> Signature:
    each = signature.inputs[boxes].shape.removesuffix(" 7")
    # A bit for each point, in whole blocks of 256, as 32-bit words; and a block of counts.
    return Signature(
        kernel,
        {name: signature.inputs[name] for name in (points, boxes)},
        {
            "members": Output(f"{each} N^256/32", "int32"),
            "box_counts": Output(f"{each} 8", "float32"),
        },
        {"z_center": signature.attrs["z_center"]},
    )


def _inputs(signature: Signature, *names: str) -> Mapping[str, Input]:
    return {name: signature.inputs[name] for name in names}


def _results(step: Signature) -> Mapping[str, Input]:
    return {name: Input(output.shape, (output.dtype,)) for name, output in step.outputs.items()}


def _roiaware(signature: Signature) -> list[Signature]:
    census = _census("roiaware_pool3d_census", signature, "pts", "rois")
    inputs = {**_inputs(signature, "rois", "pts", "pts_feature"), **_results(census)}
    return [census, replace(signature, inputs=inputs)]


def _roiaware_grad(signature: Signature) -> list[Signature]:
    """The gradient is summed in float32, and then rounded to its type."""
    census, pooling = _roiaware(signature)
    sums = Signature(
        "roiaware_pool3d_sums",
        {**pooling.inputs, **_inputs(signature, "grad")},
        {"sums": Output("N C^8", "float32")},
        signature.attrs,
    )
    inputs = {**_inputs(signature, "pts_feature"), **_results(sums)}
    return [census, sums, replace(signature, inputs=inputs, attrs={})]


def _roipoint(signature: Signature) -> list[Signature]:
    census = _census("roipoint_pool3d_census", signature, "points", "boxes3d")
    inputs = {**_inputs(signature, "points", "point_features"), **_results(census)}
    attrs = {"num_sampled_points": signature.attrs["num_sampled_points"]}
    return [census, replace(signature, inputs=inputs, attrs=attrs)]


SEQUENCES = {
    "roiaware_pool3d": _roiaware,
    "roiaware_pool3d_indices": _roiaware,
    "roiaware_pool3d_grad": _roiaware_grad,
    "roipoint_pool3d": _roipoint,
}
