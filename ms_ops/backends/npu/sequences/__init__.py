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

from ms_ops.schema import Signature

_SEQUENCES: dict[str, Callable[[Signature], Sequence[Signature]]] = {
    kernel: sequence
    for module in pkgutil.iter_modules(__path__)
    for kernel, sequence in importlib.import_module(f"{__name__}.{module.name}").SEQUENCES.items()
}


def steps(signature: Signature) -> Sequence[Signature]:
    sequence = _SEQUENCES.get(signature.kernel)
    return [signature] if sequence is None else sequence(signature)
