"""The gradient of `roiaware_pool3d` is summed in float32, and then rounded to its type."""

from __future__ import annotations

from dataclasses import replace

from ms_ops.schema import Input, Output, Signature

_SUMS = "N C^8"


def _sum_then_round(signature: Signature) -> list[Signature]:
    inputs = {"pts_feature": signature.inputs["pts_feature"], "sums": Input(_SUMS, ("float32",))}
    return [
        replace(
            signature, kernel="roiaware_pool3d_sums", outputs={"sums": Output(_SUMS, "float32")}
        ),
        replace(signature, inputs=inputs, attrs={}),
    ]


SEQUENCES = {"roiaware_pool3d_grad": _sum_then_round}
