"""The kernels that take several launches. A module here is found by itself.

Its `SEQUENCES` maps a kernel's name to a function from that kernel's `Signature` to the signatures
of its launches, in order. They are wired by tensor name: each input is one of the outer inputs or
an earlier output, and the outer outputs are found among the outputs. The host code of each
launch's op type is generated from these signatures.
"""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import replace

from ms_ops.schema import Signature

_SEQUENCES: dict[str, Callable[[Signature], Sequence[Signature]]] = {
    kernel: sequence
    for module in pkgutil.iter_modules(__path__)
    for kernel, sequence in importlib.import_module(f"{__name__}.{module.name}").SEQUENCES.items()
}

# A spec gives `grad` its output's type. These op types were released taking any, and stored files
# may rely on that.
_TAKE_ANY_GRAD = (
    "grid_sample_grad",
    "group_points_sums",
    "three_interpolate_grad_weight",
    "three_interpolate_sums",
)


def steps(signature: Signature) -> Sequence[Signature]:
    sequence = _SEQUENCES.get(signature.kernel)
    found = [signature] if sequence is None else sequence(signature)
    return [_taking_any_grad(step) if step.kernel in _TAKE_ANY_GRAD else step for step in found]


def _taking_any_grad(step: Signature) -> Signature:
    return replace(step, inputs={**step.inputs, "grad": replace(step.inputs["grad"], like="")})
