"""A gather's gradient is summed in float32, then given its own layout and type.

The sums and the gradient that they come from have their channels last, so that one copy moves a
point's. The sums' are rounded up to 8, since 310P stores only whole blocks. The points that most
picks crowd onto are summed in parts, into spare rows; `aicore/scatter_sum/` tells how.
"""

from __future__ import annotations

from dataclasses import replace

from ms_ops.backends.npu.sequences._wiring import as_inputs
from ms_ops.backends.npu.sequences.axis_to_end import moved
from ms_ops.schema import Output, Signature

_SPARE = {"spare": Output("B^256 4 C^8", "float32"), "crowds": Output("B C^512/512 32", "int32")}


def _finishing(kernel: str, summing: Signature, signature: Signature) -> Signature:
    return Signature(
        kernel,
        {"features": signature.inputs["features"], **as_inputs(summing.outputs)},
        {"grad_features": signature.outputs["grad_features"]},
        {"channels_last": signature.attrs.get("channels_last", 0)},
    )


def _to_features(kernel: str, sums: str, signature: Signature) -> list[Signature]:
    summing = replace(signature, kernel=kernel, outputs={"sums": Output(sums, "float32"), **_SPARE})
    first = [summing] if signature.attrs.get("channels_last") else moved("grad", summing)
    return [*first, _finishing("scatter_sum_finish", summing, signature)]


def _as_released(kernel: str, sums: str, signature: Signature) -> list[Signature]:
    summing = replace(signature, kernel=kernel, outputs={"sums": Output(sums, "float32")})
    return [summing, _finishing("group_points_grad", summing, signature)]


def _to_weight(signature: Signature) -> Signature:
    outputs = {"grad_weight": signature.outputs["grad_weight"]}
    return replace(signature, kernel="three_interpolate_grad_weight", outputs=outputs)


SEQUENCES = {
    "group_points_grad": lambda signature: _to_features("scatter_sum", "B N C^8", signature),
    "three_interpolate_grad": lambda signature: [
        _to_weight(signature),
        *_to_features("scatter_sum_weighted", "B M C^8", signature),
    ],
}
FORMER_SEQUENCES = {
    "group_points_grad": lambda signature: _as_released("group_points_sums", "B N C^8", signature),
    "three_interpolate_grad": lambda signature: [
        *_as_released("three_interpolate_sums", "B M C^8", signature),
        _to_weight(signature),
    ],
}
