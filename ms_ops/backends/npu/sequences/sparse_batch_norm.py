"""Each core sums its part of the rows, and a later launch combines the parts.

The statistics have a launch of their own, which also keeps each op type's columns of types few.
"""

from __future__ import annotations

from dataclasses import replace

from ms_ops.backends.npu.sequences._wiring import Rewired, as_inputs, attrs_of, inputs_of
from ms_ops.schema import Floats, Input, Output, Signature

_PARTS = {"parts": Output("128 C", "float32")}  # Two sums, for each of up to 64 parts.


def _forward(signature: Signature) -> list[Signature]:
    training, features = signature.attrs["training"], inputs_of(signature, "features")
    outputs = dict(signature.outputs)
    normed = {"normed": outputs.pop("normed")}
    moments = Signature("sparse_batch_norm_moments", features, _PARTS)
    statistics = Rewired(
        "sparse_batch_norm_statistics",
        {**inputs_of(signature, "features", "mean", "variance"), "parts": Floats("P C")},
        outputs,
        attrs_of(signature, "eps", "momentum", "training"),
        known_as={} if training else {"parts": "features"},  # Only training reads it.
    )
    inputs = inputs_of(signature, "features", "gamma", "beta", "residual")
    norm = Signature(
        "sparse_batch_norm",
        {**inputs, "statistics": Input("2 C", ("float32",))},
        normed,
        attrs_of(signature, "relu", "added"),
    )
    return [moments, statistics, norm] if training else [statistics, norm]


def _gradient(signature: Signature) -> list[Signature]:
    summed = inputs_of(signature, "features", "normed", "statistics", "grad")
    inputs = {**summed, **inputs_of(signature, "gamma", "beta", "residual"), **as_inputs(_PARTS)}
    return [
        Signature("sparse_batch_norm_sums", summed, _PARTS, attrs_of(signature, "relu")),
        replace(signature, inputs=inputs, attrs=attrs_of(signature, "training", "relu", "added")),
    ]


SEQUENCES = {"sparse_batch_norm": _forward, "sparse_batch_norm_grad": _gradient}
