"""What sequences share to pass tensors and attributes from one launch to the next."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ms_ops.schema import Attr, Input, Output, Signature


@dataclass(frozen=True, eq=False)
class Rewired(Signature):
    """A launch whose sequence knows some of its tensors by other names than its op type does."""

    known_as: Mapping[str, str] = field(default_factory=dict)


def wires(step: Signature, tensors: Mapping[str, object]) -> list[str]:
    """The sequence's names for a launch's inputs or outputs."""
    known_as = step.known_as if isinstance(step, Rewired) else {}
    return [known_as.get(name, name) for name in tensors]


def as_inputs(*outputs: Mapping[str, Output]) -> dict[str, Input]:
    """Earlier launches' outputs of fixed types, as a later one takes them."""
    return {name: Input(out.shape, (out.dtype,)) for each in outputs for name, out in each.items()}


def inputs_of(signature: Signature, *names: str) -> dict[str, Input]:
    return {name: signature.inputs[name] for name in names}


def attrs_of(signature: Signature, *names: str) -> dict[str, Attr]:
    return {name: signature.attrs[name] for name in names}
