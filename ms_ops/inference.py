"""Checks a call's tensors against its signature, and infers the outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ms_ops.schema import MEASURE, Signature
from ms_ops.sizes import MAX_AXIS, UNKNOWN, Shape, parse_shape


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


def infer(op: str, signature: Signature, shapes: Sequence[Shape], dtypes: Sequence[str]) -> Call:
    out_dtypes = infer_dtypes(op, signature, dtypes)
    out_shapes = infer_shapes(op, signature, shapes)
    return Call(op, signature, tuple(shapes), tuple(dtypes), out_shapes, out_dtypes)


def infer_dtypes(op: str, signature: Signature, dtypes: Sequence[str]) -> tuple[str, ...]:
    known = dict(zip(signature.inputs, dtypes, strict=True))
    known[MEASURE] = "float64" if "float64" in dtypes else "float32"
    for name, expected in signature.inputs.items():
        allowed = (known[expected.like],) if expected.like else expected.dtypes
        if known[name] not in allowed:
            *first, last = allowed
            choices = f"{', '.join(first)} or {last}" if first else last
            raise TypeError(f"{op}: {name} must be {choices}, got {known[name]}")
    return tuple(known.get(output.dtype, output.dtype) for output in signature.outputs.values())


def infer_shapes(op: str, signature: Signature, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
    sizes = named_sizes(op, signature, shapes)
    out_shapes = tuple(tuple(size.value(sizes) for size in rule) for rule in signature.output_sizes)
    for name, shape in zip((*signature.inputs, *signature.outputs), (*shapes, *out_shapes)):
        if max(shape, default=0) > MAX_AXIS:
            raise ValueError(f"{op}: {name} has shape {shape}, but an axis is at most {MAX_AXIS}")
    if sizes.get(signature.picks_from) == 0 and min(out_shapes[0]) > 0:
        raise ValueError(f"{op}: cannot pick from zero points ({signature.picks_from} is 0)")
    return out_shapes


def named_sizes(op: str, signature: Signature, shapes: Sequence[Shape]) -> dict[str, int]:
    """The value of each named size that the shapes settle. Raises where they disagree."""
    tensors = list(zip(signature.inputs, signature.input_sizes, shapes))
    sizes: dict[str, int] = {}
    origins: dict[str, str] = {}
    for name, rule, shape in tensors:
        for size, actual in zip(rule, shape if len(rule) == len(shape) else ()):
            if actual != UNKNOWN and size.is_bare and size.names[0] not in sizes:
                sizes[size.names[0]], origins[size.names[0]] = actual, name
    for name, rule, shape in tensors:
        if len(rule) != len(shape) or any(
            actual != UNKNOWN and size.value(sizes) not in (UNKNOWN, actual)
            for size, actual in zip(rule, shape)
        ):
            raise ValueError(f"{op}: {_mismatch(signature, name, shape, sizes, origins)}")
    for bounded, (low, high) in signature.bounds.items():
        if not low <= sizes.get(bounded, low) <= high:
            name = origins[bounded]
            axes = ", ".join(signature.shape_of(signature.inputs[name]).split())
            raise ValueError(
                f"{op}: {name} must have shape ({axes}) with {bounded} from {low} to {high}, "
                f"got {dict(zip(signature.inputs, shapes))[name]}"
            )
    return sizes


def _mismatch(
    signature: Signature,
    name: str,
    shape: Shape,
    sizes: Mapping[str, int],
    origins: Mapping[str, str],
) -> str:
    expected = signature.inputs[name]
    text = signature.shape_of(expected)
    words, rule = [word.replace("^", " rounded up to ") for word in text.split()], parse_shape(text)
    message = f"{name} must have shape ({', '.join(words)}{',' * (len(words) == 1)})"
    earlier = list(signature.inputs)[: list(signature.inputs).index(name)]
    settled = {
        each: None
        for size in rule
        for each in size.names
        if origins.get(each) in earlier or not size.is_bare and origins.get(each, name) != name
    }
    if settled:
        message += " with " + ", ".join(f"{s} = {sizes[s]} as in {origins[s]}" for s in settled)
    message += f", got {shape}"
    too_wide = len(shape) == len(rule) and shape[-1] > rule[-1].value(sizes)
    set_by_attribute = text != expected.shape
    if expected.hint and (too_wide or expected.sums_to or set_by_attribute):
        message += f"; {expected.hint}"
    return message
