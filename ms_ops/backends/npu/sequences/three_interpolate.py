"""The two gradients of `three_interpolate` split their work along different axes."""

from __future__ import annotations

from dataclasses import replace

from ms_ops.schema import Signature


def _one_launch_per_gradient(signature: Signature) -> list[Signature]:
    return [
        replace(signature, kernel=f"three_interpolate_{name}", outputs={name: output})
        for name, output in signature.outputs.items()
    ]


SEQUENCES = {"three_interpolate_grad": _one_launch_per_gradient}
