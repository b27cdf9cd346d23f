"""The kernels that take several launches. A module here is found by itself.

Its `SEQUENCES` maps a kernel's name to a function from that kernel's `Signature` to the signatures
of its launches, in order. They are wired by tensor name: each input is one of the outer inputs or
an earlier output, and the outer outputs are found among the outputs. The host code of each
launch's op type is generated from these signatures. A `Rewired` launch gives some of its
tensors other names in the sequence than in its op type. A `matmul.step` is MindSpore's own.

A module's `FORMER_SEQUENCES` are those that an earlier release had. No call takes them, but
exported graphs hold their launches, so their op types are still built.

Its `SIZED_SEQUENCES` give a kernel a test of a `Call`, and the sequence for the calls that pass it.
A call with an unknown size takes the usual one.

Its `RENAMED_INPUTS` give a kernel the names by which its launches know some of its inputs.
"""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ms_ops.inference import Call
from ms_ops.schema import Signature
from ms_ops.sizes import UNKNOWN

_Sequencer = Callable[[Signature], Sequence[Signature]]


def _gathered(table: str) -> dict[str, Any]:
    names = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
    tables = [getattr(importlib.import_module(name), table, {}) for name in names]
    return {kernel: sequence for each in tables for kernel, sequence in each.items()}


_SEQUENCES: dict[str, _Sequencer] = _gathered("SEQUENCES")
_FORMER_SEQUENCES: dict[str, _Sequencer] = _gathered("FORMER_SEQUENCES")
_SIZED_SEQUENCES: dict[str, tuple[Callable[[Call], bool], _Sequencer]] = _gathered(
    "SIZED_SEQUENCES"
)
_RENAMED_INPUTS: dict[str, dict[str, str]] = _gathered("RENAMED_INPUTS")

# A spec gives `grad` its output's type. These op types were released taking any, and stored files
# may rely on that.
_TAKE_ANY_GRAD = (
    "grid_sample_grad",
    "group_points_sums",
    "three_interpolate_grad_weight",
    "three_interpolate_sums",
)


def input_names(signature: Signature) -> list[str]:
    renamed = _RENAMED_INPUTS.get(signature.kernel, {})
    return [renamed.get(name, name) for name in signature.inputs]


def steps(signature: Signature) -> Sequence[Signature]:
    sequence = _SEQUENCES.get(signature.kernel)
    return _as_released([signature] if sequence is None else sequence(signature))


def steps_at_size(call: Call) -> Sequence[Signature]:
    sized = _SIZED_SEQUENCES.get(call.signature.kernel)
    if sized and not any(UNKNOWN in shape for shape in call.shapes):
        passes, sequence = sized
        if passes(call):
            return sequence(call.signature)
    return steps(call.signature)


def every_sequence(signature: Signature) -> list[Sequence[Signature]]:
    """All that a build must serve."""
    found = [steps(signature)]
    if signature.kernel in _SIZED_SEQUENCES:
        found.append(_SIZED_SEQUENCES[signature.kernel][1](signature))
    if signature.kernel in _FORMER_SEQUENCES:
        found.append(_as_released(_FORMER_SEQUENCES[signature.kernel](signature)))
    return found


def _as_released(found: Sequence[Signature]) -> list[Signature]:
    return [_taking_any_grad(step) if step.kernel in _TAKE_ANY_GRAD else step for step in found]


def _taking_any_grad(step: Signature) -> Signature:
    return replace(step, inputs={**step.inputs, "grad": replace(step.inputs["grad"], like="")})
