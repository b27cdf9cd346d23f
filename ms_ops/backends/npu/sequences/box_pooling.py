"""The poolings of points in boxes.

Each opens with a census, which finds the points that lie in each box, and counts them. The cores
share the pooling by those counts. `aicore/common/box_layout.h` describes its two tensors.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from ms_ops.backends.npu.sequences._wiring import as_inputs, inputs_of
from ms_ops.schema import Input, Output, Signature

Census = Callable[[str, Signature, str, str], list[Signature]]


def _whole_census(op: str, signature: Signature, points: str, boxes: str) -> list[Signature]:
    """In one launch, which can keep only as many cores busy as there are boxes."""
    each = signature.inputs[boxes].shape.removesuffix(" 7")
    # A bit for each point, in whole blocks of 256, as 32-bit words; and a block of counts.
    outputs = {
        "members": Output(f"{each} N^256/32", "int32"),
        "box_counts": Output(f"{each} 8", "float32"),
    }
    attrs = {"z_center": signature.attrs["z_center"]}
    return [Signature(f"{op}_census", inputs_of(signature, points, boxes), outputs, attrs)]


def _census(op: str, signature: Signature, points: str, boxes: str) -> list[Signature]:
    """The bits, and then the counts."""
    (whole,) = _whole_census(op, signature, points, boxes)
    members, counts = whole.outputs["members"], whole.outputs["box_counts"]
    words = Input(members.shape.replace("N^256/32", "W"), ("int32",))
    return [
        replace(whole, kernel="box_members", outputs={"members": members}),
        Signature("box_counts", {"members": words}, {"box_counts": counts}),
    ]


def _results(*steps: Signature) -> Mapping[str, Input]:
    return as_inputs(*(step.outputs for step in steps))


def _roiaware(signature: Signature, census: Census = _census) -> list[Signature]:
    steps = census("roiaware_pool3d", signature, "pts", "rois")
    inputs = {**inputs_of(signature, "rois", "pts", "pts_feature"), **_results(*steps)}
    return [*steps, replace(signature, inputs=inputs)]


def _rounding(signature: Signature, sums: Signature) -> Signature:
    """The gradient is summed in float32, and then rounded to its type."""
    inputs = {**inputs_of(signature, "pts_feature"), **_results(sums)}
    return replace(signature, inputs=inputs, attrs={})


_SUMS = {"sums": Output("N C^8", "float32")}


def _roiaware_grad(signature: Signature) -> list[Signature]:
    """Cores own RoIs to find where each voxel's gradient goes, and then points to add it up."""
    *census, pooling = _roiaware(signature)
    width = "2" if signature.attrs["mode"] else "C"
    routes = Signature(
        "roiaware_pool3d_routes",
        pooling.inputs,
        {
            "frames": Output("R 16", "float32"),
            "routes": Output(f"R out_x out_y out_z {width}", "int32"),
        },
        signature.attrs,
    )
    grad = Input(signature.inputs["grad"].shape, signature.inputs["pts_feature"].dtypes)
    inputs = {**inputs_of(pooling, "pts", "members"), **_results(routes), "grad": grad}
    spread = Signature("roiaware_pool3d_spread", inputs, _SUMS, signature.attrs)
    return [*census, routes, spread, _rounding(signature, spread)]


def _former_roiaware_grad(signature: Signature) -> list[Signature]:
    census, pooling = _roiaware(signature, _whole_census)
    inputs = {**pooling.inputs, **inputs_of(signature, "grad")}
    sums = Signature("roiaware_pool3d_sums", inputs, _SUMS, signature.attrs)
    return [census, sums, _rounding(signature, sums)]


def _roipoint(signature: Signature, census: Census = _census) -> list[Signature]:
    steps = census("roipoint_pool3d", signature, "points", "boxes3d")
    inputs = {**inputs_of(signature, "points", "point_features"), **_results(*steps)}
    attrs = {"num_sampled_points": signature.attrs["num_sampled_points"]}
    return [*steps, replace(signature, inputs=inputs, attrs=attrs)]


SEQUENCES = {
    "roiaware_pool3d": _roiaware,
    "roiaware_pool3d_indices": _roiaware,
    "roiaware_pool3d_grad": _roiaware_grad,
    "roipoint_pool3d": _roipoint,
}

FORMER_SEQUENCES = {
    "roiaware_pool3d": partial(_roiaware, census=_whole_census),
    "roiaware_pool3d_indices": partial(_roiaware, census=_whole_census),
    "roiaware_pool3d_grad": _former_roiaware_grad,
    "roipoint_pool3d": partial(_roipoint, census=_whole_census),
}
