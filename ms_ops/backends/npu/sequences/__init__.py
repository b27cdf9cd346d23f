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

from ms_ops.schema import Signature


def _gathered(table: str) -> dict[str, Callable[[Signature], Sequence[Signature]]]:
    names = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
    tables = [getattr(importlib.import_module(name), table, {}) for name in names]
    return {kernel: sequence for each in tables for kernel, sequence in each.items()}


_SEQUENCES = _gathered("SEQUENCES")
_FORMER_SEQUENCES = _gathered("FORMER_SEQUENCES")


def steps(signature: Signature) -> Sequence[Signature]:
    sequence = _SEQUENCES.get(signature.kernel)
    return [signature] if sequence is None else sequence(signature)


def every_sequence(signature: Signature) -> list[Sequence[Signature]]:
    """All that a build must serve."""
    former = _FORMER_SEQUENCES.get(signature.kernel)
    return [steps(signature), *([former(signature)] if former else [])]
