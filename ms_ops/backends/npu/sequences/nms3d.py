"""Suppression sorts the boxes, tests their pairs into packed bits, and walks those."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ms_ops.backends.npu.sequences._wiring import as_inputs, attrs_of, inputs_of
from ms_ops.schema import Attr, Input, Output, Signature
from ms_ops.sizes import MAX_AXIS

_Launch = tuple[str, Mapping[str, Attr]]
"""A kernel and its attributes."""


def _sort_test_walk(
    signature: Signature, each: str, sort: _Launch, test: _Launch, walk: _Launch
) -> list[Signature]:
    """`each` is the shape of a tensor that has an element for each box."""
    # A sorted box is one block of 8 words. Its row of bits is whole blocks of 256, as 32-bit words.
    records = {"sorted": Output(f"{each} 8", "float32")}
    bits = {"bits": Output(f"{each} N^256/32", "int32")}
    listed = {name: replace(signature.outputs[name], saved=False) for name in ("keep", "count")}
    return [
        Signature(sort[0], signature.inputs, records, sort[1]),
        Signature(test[0], as_inputs(records), bits, test[1]),
        Signature(walk[0], as_inputs(records, bits), listed, walk[1]),
    ]


def _nms3d(signature: Signature) -> list[Signature]:
    walk = "nms3d_walk_padded" if signature.attrs["padded"] else "nms3d_walk"
    return _sort_test_walk(
        signature,
        signature.inputs["scores"].shape,
        ("nms3d_sort", attrs_of(signature, "use_labels", "use_yaw")),
        ("nms3d_pairs", attrs_of(signature, "iou_threshold", "use_labels")),
        (walk, attrs_of(signature, "max_output")),
    )


def _nms_rotated(signature: Signature) -> list[Signature]:
    suppression = _sort_test_walk(
        signature,
        "N",
        ("nms_rotated_sort", attrs_of(signature, "use_labels", "clockwise")),
        ("nms3d_pairs", attrs_of(signature, "iou_threshold", "use_labels")),
        ("nms3d_walk", {"max_output": MAX_AXIS}),
    )
    inputs = inputs_of(signature, "dets", "scores")
    inputs["keep"] = Input("N", ("int64",))
    return [*suppression, Signature("nms_rotated_rows", inputs, {"kept": Output("N 6", "dets")})]


def _nms_rotated_grad(signature: Signature) -> list[Signature]:
    inputs = {name: tensor for name, tensor in signature.inputs.items() if name != "labels"}
    return [replace(signature, inputs=inputs, attrs={})]


def _circle_nms(signature: Signature) -> list[Signature]:
    return _sort_test_walk(
        signature,
        "N",
        ("circle_nms_sort", {}),
        ("circle_nms_pairs", {"thresh": _rounded_down(signature.attrs["thresh"])}),
        ("nms3d_walk", {"max_output": signature.attrs["post_max_size"]}),
    )


def _rounded_down(limit: Attr) -> float:
    """The largest finite float32 that is not above it, which lets the same float32s pass."""
    exact = np.minimum(limit, float(np.finfo(np.float32).max))
    near = np.float32(exact)
    return float(near if near <= exact else np.nextafter(near, np.float32(0)))


SEQUENCES = {
    "nms3d": _nms3d,
    "nms_rotated": _nms_rotated,
    "nms_rotated_grad": _nms_rotated_grad,
    "circle_nms": _circle_nms,
}
