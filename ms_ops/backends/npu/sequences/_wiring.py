"""What sequences share to pass tensors and attributes from one launch to the next."""

from __future__ import annotations

from collections.abc import Mapping

from ms_ops.schema import Attr, Input, Output, Signature


def as_inputs(*outputs: Mapping[str, Output]) -> dict[str, Input]:
    """Earlier launches' outputs of fixed types, as a later one takes them."""
    return {name: Input(out.shape, (out.dtype,)) for each in outputs for name, out in each.items()}


def passed_as(role: str, tensor: str) -> str:
    """The name of an input that the op type knows as `role`. A launch may so take a tensor twice."""
    return f"{role}__{tensor}"


def role_of(name: str) -> str:
    return name.partition("__")[0]


def tensor_of(name: str) -> str:
    return name.rpartition("__")[2]


def attrs_of(signature: Signature, *names: str) -> dict[str, Attr]:
    return {name: signature.attrs[name] for name in names}
