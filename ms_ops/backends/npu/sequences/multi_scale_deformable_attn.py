"""The gradient of deformable attention: to the samples, then to the value, by way of float32 sums.

Those sums are all that passes between the launches, and they do not grow with the queries. They lie
as `grid_sample`'s do with channels last, so its last launch gives them the value's type.
"""

from __future__ import annotations

from dataclasses import replace

from ms_ops.backends.npu.sequences._wiring import Rewired, as_inputs
from ms_ops.schema import Output, Signature

_GRAD = "multi_scale_deformable_attn_grad"


def _gradient(signature: Signature) -> list[Signature]:
    inputs = signature.inputs
    to_value, *to_samples = signature.outputs
    sums = {"sums": Output("B S H C^8", "float32")}
    return [
        Signature(_GRAD, inputs, {name: signature.outputs[name] for name in to_samples}),
        Signature("multi_scale_deformable_attn_sums", inputs, sums),
        Rewired(
            "grid_sample_grad_input",
            {"input": inputs["value"], **as_inputs(sums)},
            {"grad_input": replace(signature.outputs[to_value], dtype="input")},
            {"channels_last": 1},
            known_as={"input": "value", "grad_input": to_value},
        ),
    ]


SEQUENCES = {_GRAD: _gradient}
