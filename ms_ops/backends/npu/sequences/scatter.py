"""A gather's gradient is summed in float32, then given its own layout and type.

The sums and the gradient that they come from have their channels last, so that one copy moves a
point's. The sums' are rounded up to 8, since 310P stores only whole blocks. The points that most
picks crowd onto are summed in parts, into spare rows; `aicore/scatter_sum/` tells how.
"""

from __future__ import annotations

from dataclasses import replace

from ms_ops.backends.npu.sequences._wiring import as_inputs
from ms_ops.backends.npu.sequences.axis_to_end import moved
from ms_ops.schema import Attr, Output, Signature


def _finishing(
    kernel: str, summing: Signature, signature: Signature, channels_last: Attr
) -> Signature:
    return Signature(
        kernel,
        {"features": signature.inputs["features"], **as_inputs(summing.outputs)},
        {"grad_features": signature.outputs["grad_features"]},
        {"channels_last": channels_last},
    )


def sum_outputs(batch: str, points: str, channels: str = "C") -> dict[str, Output]:
    return {
        "sums": Output(f"{batch} {points} {channels}^8", "float32"),
        "spare": Output(f"{batch}^256 4 {channels}^8", "float32"),
        "crowds": Output(f"{batch} {channels}^512/512 32", "int32"),
    }


def summed(
    kernel: str, batch: str, points: str, signature: Signature, channels_last: Attr
) -> list[Signature]:
    """The launch that sums, and the one that finishes. `channels_last` is the features' layout."""
    summing = replace(signature, kernel=kernel, outputs=sum_outputs(batch, points))
    return [summing, _finishing("scatter_sum_finish", summing, signature, channels_last)]


def _to_features(kernel: str, points: str, signature: Signature) -> list[Signature]:
    last = signature.attrs.get("channels_last", 0)
    summing, finishing = summed(kernel, "B", points, signature, last)
    return [summing, finishing] if last else [*moved("grad", summing), finishing]


def _as_released(kernel: str, sums: str, signature: Signature) -> list[Signature]:
    summing = replace(signature, kernel=kernel, outputs={"sums": Output(sums, "float32")})
    last = signature.attrs.get("channels_last", 0)
    return [summing, _finishing("group_points_grad", summing, signature, last)]


def to_weight(signature: Signature) -> Signature:
    outputs = {"grad_weight": signature.outputs["grad_weight"]}
    return replace(signature, kernel="three_interpolate_grad_weight", outputs=outputs)


SEQUENCES = {
    "group_points_grad": lambda signature: _to_features("scatter_sum", "N", signature),
    "three_interpolate_grad": lambda signature: [
        to_weight(signature),
        *_to_features("scatter_sum_weighted", "M", signature),
    ],
}
FORMER_SEQUENCES = {
    "group_points_grad": lambda signature: _as_released("group_points_sums", "B N C^8", signature),
    "three_interpolate_grad": lambda signature: [
        *_as_released("three_interpolate_sums", "B M C^8", signature),
        to_weight(signature),
    ],
}
