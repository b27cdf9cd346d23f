"""A gather's gradient is summed in float32 by all cores, then given its own layout and type.

The sums have their channels last, rounded up to 8: 310P adds only whole blocks atomically.
"""

from __future__ import annotations

from dataclasses import replace

from ms_ops.schema import Input, Output, Signature


def _to_features(summing: str, sums: str, signature: Signature) -> list[Signature]:
    return [
        replace(signature, kernel=summing, outputs={"sums": Output(sums, "float32")}),
        Signature(
            "group_points_grad",
            {"features": signature.inputs["features"], "sums": Input(sums, ("float32",))},
            {"grad_features": signature.outputs["grad_features"]},
            {"channels_last": signature.attrs.get("channels_last", 0)},
        ),
    ]


def _group_points_grad(signature: Signature) -> list[Signature]:
    return _to_features("group_points_sums", "B N C^8", signature)


def _three_interpolate_grad(signature: Signature) -> list[Signature]:
    to_weight = {"grad_weight": signature.outputs["grad_weight"]}
    return [
        *_to_features("three_interpolate_sums", "B M C^8", signature),
        replace(signature, kernel="three_interpolate_grad_weight", outputs=to_weight),
    ]


SEQUENCES = {
    "group_points_grad": _group_points_grad,
    "three_interpolate_grad": _three_interpolate_grad,
}
