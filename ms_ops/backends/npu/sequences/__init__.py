"""The kernels that take several launches. A module here is found by itself.

Its `SEQUENCES` maps a kernel's name to a function from that kernel's `Signature` to the signatures
of its launches, in order. They are wired by tensor name: each input is one of the outer inputs or
an earlier output, and the outer outputs are found among the outputs. The host code of each
launch's op type is generated from these signatures.

A module's `FORMER_SEQUENCES` are those that an earlier release had. No call takes them, but
exported graphs hold their launches, so their op types are still built.
"""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import replace

from ms_ops.schema import Signature


def _gathered(table: str) -> dict[str, Callable[[Signature], Sequence[Signature]]]:
    names = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
    tables = [getattr(importlib.import_module(name), table, {}) for name in names]
    return {kernel: sequence for each in tables for kernel, sequence in each.items()}


_SEQUENCES = _gathered("SEQUENCES")
_FORMER_SEQUENCES = _gathered("FORMER_SEQUENCES")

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
    return _as_released([signature] if sequence is None else sequence(signature))


def every_sequence(signature: Signature) -> list[Sequence[Signature]]:
    """All that a build must serve."""
    former = _FORMER_SEQUENCES.get(signature.kernel)
    return [steps(signature), *([_as_released(former(signature))] if former else [])]


def _as_released(found: Sequence[Signature]) -> list[Signature]:
    return [_taking_any_grad(step) if step.kernel in _TAKE_ANY_GRAD else step for step in found]


def _taking_any_grad(step: Signature) -> Signature:
    return replace(step, inputs={**step.inputs, "grad": replace(step.inputs["grad"], like="")})
