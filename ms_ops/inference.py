"""Checks a call's tensors against its signature, and infers the outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ms_ops.schema import MEASURE, UNKNOWN, Input, OpSpec, Shape, Signature, parse_shape

MAX_AXIS = 2**31 - 1
"""The longest axis, so that an index always fits int32. A tensor may hold more elements."""


@dataclass(frozen=True)
class Call:
    """A checked call of one kernel. In a dynamic-shape graph some sizes are `UNKNOWN`."""

    op: str
    """The public function's name, which opens every error message."""
    signature: Signature
    shapes: tuple[Shape, ...]
    dtypes: tuple[str, ...]
    out_shapes: tuple[Shape, ...]
    out_dtypes: tuple[str, ...]


def describe(spec: OpSpec, ranks: Sequence[int], args: Sequence[Any]) -> Signature:
    """The signature that `spec` gives these arguments, or the error that it has for them."""
    try:
        signature = spec.describe(ranks, *args)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{spec.name}: {error}") from None
    return replace(signature, gradients=spec.gradients if len(signature.outputs) == 1 else ())


def infer(op: str, signature: Signature, shapes: Sequence[Shape], dtypes: Sequence[str]) -> Call:
    out_dtypes = infer_dtypes(op, signature, dtypes)
    out_shapes = infer_shapes(op, signature, shapes)
    return Call(op, signature, tuple(shapes), tuple(dtypes), out_shapes, out_dtypes)


def infer_dtypes(op: str, signature: Signature, dtypes: Sequence[str]) -> tuple[str, ...]:
    for (name, expected), dtype in zip(signature.inputs.items(), dtypes):
        if dtype not in expected.dtypes:
            *first, last = expected.dtypes
            choices = f"{', '.join(first)} or {last}" if first else last
            raise TypeError(f"{op}: {name} must be {choices}, got {dtype}")
    known = dict(zip(signature.inputs, dtypes))
    known[MEASURE] = "float64" if "float64" in dtypes else "float32"
    return tuple(known.get(output.dtype, output.dtype) for output in signature.outputs.values())


def infer_shapes(op: str, signature: Signature, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
    sizes = named_sizes(op, signature, shapes)
    out_shapes = tuple(
        tuple(size.value(sizes) for size in parse_shape(output.shape))
        for output in signature.outputs.values()
    )
    for name, shape in zip((*signature.inputs, *signature.outputs), (*shapes, *out_shapes)):
        if max(shape, default=0) > MAX_AXIS:
            raise ValueError(f"{op}: {name} has shape {shape}, but an axis is at most {MAX_AXIS}")
    if sizes.get(signature.picks_from) == 0 and min(out_shapes[0]) > 0:
        raise ValueError(f"{op}: cannot pick from zero points ({signature.picks_from} is 0)")
    return out_shapes


def named_sizes(op: str, signature: Signature, shapes: Sequence[Shape]) -> dict[str, int]:
    """The value of each named size that the shapes settle. Raises where they disagree."""
    sizes: dict[str, int] = {}
    origins: dict[str, str] = {}
    for (name, expected), shape in zip(signature.inputs.items(), shapes):
        rule = parse_shape(expected.shape)
        if len(rule) != len(shape):
            raise ValueError(f"{op}: {_mismatch(name, expected, shape, sizes, origins)}")
        for size, actual in zip(rule, shape):
            if actual == UNKNOWN:
                continue
            wanted = size.value(sizes)
            if wanted not in (UNKNOWN, actual):
                raise ValueError(f"{op}: {_mismatch(name, expected, shape, sizes, origins)}")
            if wanted == UNKNOWN and (size.offset, size.multiple) == (0, 1):
                sizes[size.name], origins[size.name] = actual, name
    return sizes


def _mismatch(
    name: str, expected: Input, shape: Shape, sizes: Mapping[str, int], origins: Mapping[str, str]
) -> str:
    words = [word.replace("^", " rounded up to ") for word in expected.shape.split()]
    rule = parse_shape(expected.shape)
    message = f"{name} must have shape ({', '.join(words)}{',' * (len(words) == 1)})"
    settled = {size.name: None for size in rule if origins.get(size.name, name) != name}
    if settled:
        message += " with " + ", ".join(f"{s} = {sizes[s]} as in {origins[s]}" for s in settled)
    message += f", got {shape}"
    if expected.hint and len(shape) == len(rule) and shape[-1] > rule[-1].offset:
        message += f"; {expected.hint}"
    return message
