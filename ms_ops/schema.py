"""The types that an operator's spec is written in.

A spec turns a call's plain arguments into a `Signature`: a kernel, its attributes, and symbolic
shapes (`sizes.py`). Argument checks, shape and dtype inference, gradients, every backend's binding
and the Ascend host code derive from that one description. What they could not serve raises
`SpecError` where it is written.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ms_ops.sizes import Size, parse_shape, with_values

FLOATS = ("float32", "float16", "bfloat16", "float64")
INTS = ("int32", "int64")
ITEM_BYTES = {
    **dict.fromkeys(("bool", "int8", "uint8"), 1),
    **dict.fromkeys(("int16", "uint16", "float16", "bfloat16"), 2),
    **dict.fromkeys(("int32", "uint32", "float32"), 4),
    **dict.fromkeys(("int64", "uint64", "float64", "complex64"), 8),
}

MEASURE = "measure"
"""The type of areas and distances: float64 if any input is, else float32."""

Attr = int | float | tuple[int, ...] | tuple[float, ...]
Ranks = Sequence[int | None]
"""The number of axes of each of a call's tensors, or None for an optional one that is absent."""


class SpecError(Exception):
    """A spec asks for something that the library cannot serve."""


@dataclass(frozen=True)
class Input:
    """A tensor that a kernel reads."""

    shape: str
    dtypes: tuple[str, ...]
    index_range: tuple[int, str] | None = None
    """For indices: the lowest valid value, and the name of the size that they stay below."""
    hint: str = ""
    """What to do about a wrong shape."""
    like: str = ""
    """An earlier input whose type it must have, or `MEASURE`."""
    sums_to: str = ""
    """For the lengths of a stacked batch: the name of the size that they add up to."""
    batches: str = ""
    """For the distinct sites of a sparse tensor: the setting that its first column stays below."""


ABSENT = Input("1", INTS, hint="it stands for None")
"""What a kernel gets for an optional tensor that was left out. It must not read it."""


def Floats(shape: str) -> Input:
    return Input(shape, FLOATS)


def Ints(shape: str, index_range: tuple[int, str] | None = None) -> Input:
    return Input(shape, INTS, index_range)


def Counts(shape: str, sums_to: str) -> Input:
    """None is negative, and they add up. A CPU kernel may rely on that; an Ascend one may not."""
    return Input(shape, INTS, sums_to=sums_to)


def Boxes(leading: str) -> Input:
    hint = "a box is [x, y, z, dx, dy, dz, yaw]; drop further columns with [..., :7]"
    return Input(f"{leading} 7", FLOATS, hint=hint)


def Points(leading: str) -> Input:
    hint = "a point is [x, y, z]; drop further columns with [..., :3]"
    return Input(f"{leading} 3", FLOATS, hint=hint)


@dataclass(frozen=True)
class Output:
    """A tensor that a kernel fills. It needs an axis: in a graph, one without is no Tensor."""

    shape: str
    dtype: str
    """A type's name, `MEASURE`, or the name of the input whose type it takes."""
    counted_by: str = ""
    """An int32 output of shape "1" that says how many rows count. The first size is then only the
    most that there can be. No caller sees the other rows, and only an Ascend kernel must write
    them."""
    saved: bool = False
    """Whether the gradient kernel reads it."""
    constant: bool = False
    """Set on floats that the inputs with a gradient do not move, such as a distance beside the
    features that it chose. The gradient flows through every other floating-point output."""


@dataclass(frozen=True)
class Signature:
    """One kernel with its attributes settled. Tensors and attributes are passed in this order."""

    kernel: str
    inputs: Mapping[str, Input]
    outputs: Mapping[str, Output]
    attrs: Mapping[str, Attr] = field(default_factory=dict)
    picks_from: str = ""
    """The name of a size that may be 0 only when the outputs are empty too."""
    gradients: tuple[str, ...] = ()
    """The inputs that have a gradient. `OpSpec` fills it in."""
    adjoint_attrs: Mapping[str, Attr] | None = None
    """Set where the gradient is this same kernel, run on `grad` with these attributes."""
    bounds: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """The least and the most that some named sizes may be. A kernel checks them again, since Python
    does not see the sizes of a dynamic-shape graph."""

    def __post_init__(self) -> None:
        try:
            fault = next(_faults(self), None)
        except ValueError as error:
            fault = str(error)
        if fault is not None:
            raise SpecError(f"{self.kernel}: {fault}")

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.kernel, *self.inputs.values(), *self.attrs.values()))

    def shape_of(self, tensor: Input | Output) -> str:
        """One of its tensors' shapes, with the attributes' values in place of their names."""
        return with_values(tensor.shape, self.attrs)

    @cached_property
    def input_sizes(self) -> tuple[tuple[Size, ...], ...]:
        return tuple(parse_shape(self.shape_of(tensor)) for tensor in self.inputs.values())

    @cached_property
    def output_sizes(self) -> tuple[tuple[Size, ...], ...]:
        return tuple(parse_shape(self.shape_of(tensor)) for tensor in self.outputs.values())

    @cached_property
    def counts(self) -> tuple[int, ...]:
        """For each output, the position of the output that counts its rows, or -1."""
        names = list(self.outputs)
        return tuple(
            names.index(o.counted_by) if o.counted_by else -1 for o in self.outputs.values()
        )

    @cached_property
    def saved(self) -> tuple[int, ...]:
        """The positions of the outputs that the gradient kernel reads."""
        return tuple(i for i, output in enumerate(self.outputs.values()) if output.saved)

    @cached_property
    def differentiable(self) -> tuple[int, ...]:
        """The positions of the outputs that a gradient can flow through."""
        return tuple(
            position
            for position, output in enumerate(self.outputs.values())
            if not output.constant and set(self.types_of(output)) & set(FLOATS)
        )

    @cached_property
    def gradient_slots(self) -> tuple[int, ...]:
        """For each input, its gradient's position among the gradient kernel's outputs, or -1."""
        return tuple(
            self.gradients.index(name) if name in self.gradients and tensor != ABSENT else -1
            for name, tensor in self.inputs.items()
        )

    def types_of(self, output: Output) -> tuple[str, ...]:
        """The types that one of its outputs can have."""
        if output.dtype in self.inputs:
            return self.inputs[output.dtype].dtypes
        return ("float32", "float64") if output.dtype == MEASURE else (output.dtype,)

    def backward(self) -> Signature:
        """The gradient. `<kernel>_grad` has the same attributes, and gives `grad_<input>`s.

        It takes the inputs, then the saved outputs, then what arrives at each differentiable
        output: `grad` where there is one, else `grad_<output>`s. For a counted output these have at
        least the rows that count. In a graph they have more: zeros in a gradient, and anything in a
        saved output.
        """
        if self.adjoint_attrs is not None:
            ((name, source),), (output,) = self.inputs.items(), self.outputs.values()
            return replace(
                self,
                inputs={name: Input(output.shape, source.dtypes)},
                outputs=dict.fromkeys(self.outputs, Output(source.shape, name)),
                attrs=self.adjoint_attrs,
                adjoint_attrs=self.attrs,
            )
        outputs, lone = list(self.outputs.items()), len(self.differentiable) == 1
        inputs = dict(self.inputs)
        for name, output in [outputs[position] for position in self.saved] + [
            ("grad" if lone else f"grad_{outputs[position][0]}", outputs[position][1])
            for position in self.differentiable
        ]:
            if name in inputs:
                raise SpecError(f"{self.kernel}: its gradient would take two tensors named {name}")
            inputs[name] = self._as_input(output)
        results = {f"grad_{name}": Output(self.inputs[name].shape, name) for name in self.gradients}
        return Signature(f"{self.kernel}_grad", inputs, results, self.attrs)

    def _as_input(self, output: Output) -> Input:
        sizes = output.shape.split()
        if output.counted_by:
            sizes[0] = output.counted_by.upper()
        like = "" if output.dtype in ITEM_BYTES else output.dtype
        return Input(" ".join(sizes), self.types_of(output), like=like)


def _faults(signature: Signature) -> Iterator[str]:
    """What is wrong with a signature."""
    inputs, outputs = signature.inputs, signature.outputs
    if not inputs or not outputs:
        yield "a kernel needs an input and an output"
    for name in (signature.kernel, *inputs, *outputs, *signature.attrs):
        if not (name.isascii() and name.isidentifier()):
            yield f"{name!r} must be an identifier"
        if name in inputs and name in (*ITEM_BYTES, MEASURE):
            yield f"the input {name} has a type's name"
    for name, value in signature.attrs.items():
        kinds = set(map(type, value if isinstance(value, tuple) else (value,)))
        if kinds not in ({int}, {float}):
            yield f"attribute {name} must be an int, a float, or a tuple of either, got {value!r}"

    known = {size.names[0] for rule in signature.input_sizes for size in rule if size.is_bare}
    rules = signature.input_sizes + signature.output_sizes
    used = [name for rule in rules for size in rule for name in size.names]
    used += [t.index_range[1] for t in inputs.values() if t.index_range is not None]
    used += [
        signature.picks_from,
        *signature.bounds,
        *(tensor.sums_to for tensor in inputs.values()),
    ]
    for name in used:
        if name and name not in known:
            yield f"the size {name} stands alone on no input's axis"

    for position, (name, tensor) in enumerate(inputs.items()):
        if not tensor.dtypes or not set(tensor.dtypes) <= set(ITEM_BYTES):
            yield f"{name} has the unknown types {tensor.dtypes}"
        if not tensor.shape.split():
            yield f"{name} needs an axis"
        if tensor.like not in ("", MEASURE, *list(inputs)[:position]):
            yield f"{name} is like {tensor.like}, which is no earlier input"
        if (tensor.sums_to or tensor.index_range) and not set(tensor.dtypes) <= set(INTS):
            yield f"{name} holds counts or indices, and so must be int32 or int64"

    for name, output in outputs.items():
        if not output.shape.split():
            yield f"{name} needs an axis"
        if output.dtype not in (*ITEM_BYTES, MEASURE, *inputs):
            yield f"the type of {name}, {output.dtype!r}, is neither a type nor an input"
        if output.counted_by:
            count = outputs.get(output.counted_by)
            if count is None or (count.shape, count.dtype, count.counted_by) != ("1", "int32", ""):
                yield f"{name} is counted by {output.counted_by}, which is no int32 output of one"
            if output.counted_by.upper() in known:
                yield f"the size {output.counted_by.upper()} is kept for the rows of {name}"
            if output.saved and count is not None and not count.saved:
                yield f"{name} is saved, so {output.counted_by} must be saved too"

    for name, (low, high) in signature.bounds.items():
        if not 0 <= low <= high:
            yield f"no size {name} is from {low} to {high}"

    types = [output.dtype for output in outputs.values()]
    if signature.adjoint_attrs is not None and (len(inputs) != 1 or types != list(inputs)):
        yield "a kernel that is its own gradient takes one tensor, and gives one of its type"


@dataclass(frozen=True)
class Sample:
    """One call that every backend is tested and checked on."""

    name: str
    draw: Callable[[Any], dict[str, Any]]
    """From a NumPy `Generator` to the function's arguments, by name. Arrays of float64 take the
    type under test; arrays of any other type stay as they are."""
    smooth: bool = True
    """False where it sits on a kink or holds NaN, so that finite differences say nothing."""


@dataclass(frozen=True)
class OpSpec:
    """Everything about one function of `ms_ops/ops/` but its kernels."""

    name: str
    tensors: tuple[str, ...]
    """The names of the function's tensor arguments, which are its kernels' inputs."""
    describe: Callable[..., Signature]
    """From the tensors' `Ranks` and the other arguments to the signature. It raises on bad ones."""
    samples: Sequence[Sample] = ()
    forms: Sequence[tuple[Any, ...]] = ()
    """Arguments of `describe`, one tuple for each set of shapes and types that it can give. They
    are tried when the spec is defined, and the Ascend host code is written for them."""
    gradients: tuple[str, ...] = ()
    """The tensor arguments that have a gradient."""
    optional: tuple[str, ...] = ()
    """The tensor arguments that may be None. An attribute must tell the kernel when one is. The
    signature then holds `ABSENT` for it, and only an Ascend kernel must write its gradient."""
    tolerance: float = 0.0
    """The float32 error allowed, relative to the largest value in a result (or to 1, if larger).
    Rounding the result to its own type comes on top. Integers always match exactly."""
    large_samples: Sequence[Sample] = ()
    """Calls that take other op types on a chip. `check` runs them there; they would take the
    fallbacks too long."""
    called_as: str = ""
    """For one form of a public function with another name: that name, which opens its errors."""
    linear: tuple[str, ...] = ()
    """The tensors that the output is linear in, each with the others held still. A spec has second
    derivatives if this, `added` and `piecewise` share out its `gradients`."""
    added: tuple[str, ...] = ()
    """Those that are only added to the product of the `linear` ones, as a bias is."""
    piecewise: tuple[str, ...] = ()
    """Those that it is linear in only piece by piece. `ms_ops/derivatives/` has their term."""
    host_only: bool = False
    """Set where nothing calls it on a chip, so that it needs no Ascend C kernel: a shortcut for
    several operators on the CPU, or a check that a chip could not report."""

    @property
    def has_second_derivatives(self) -> bool:
        return bool(self.linear or self.added or self.piecewise)

    @property
    def public_name(self) -> str:
        return self.called_as or self.name

    @cached_property
    def settings(self) -> tuple[str, ...]:
        """The names of the arguments that are not tensors."""
        return tuple(inspect.signature(self.describe).parameters)[1:]

    def __post_init__(self) -> None:
        fault = next(self._faults(), None)
        if fault is not None:
            raise SpecError(f"{self.name}: {fault}")

    def signature(self, ranks: Ranks, *args: Any) -> Signature:
        """The signature of a call. Bad arguments raise `TypeError` or `ValueError`."""
        described = self.describe(ranks, *args)
        if tuple(described.inputs) != self.tensors:
            raise SpecError(f"{self.name}: the kernel's inputs must be {', '.join(self.tensors)}")
        pairs = zip(described.inputs.items(), ranks)
        inputs = {name: ABSENT if rank is None else tensor for (name, tensor), rank in pairs}
        gradients = self.gradients if described.differentiable else ()
        return replace(described, inputs=inputs, gradients=gradients)

    @cached_property
    def signatures(self) -> tuple[Signature, ...]:
        """Those of its forms, and of their gradients."""
        forward = [self.signature(*form) for form in self.forms]
        return (*forward, *(each.backward() for each in forward if each.gradients))

    def _faults(self) -> Iterator[str]:
        if not self.forms:
            yield "it needs at least one form"
        for name in (*self.gradients, *self.optional):
            if name not in self.tensors:
                yield f"{name} is not among its tensors"
        if len(set(self.gradients)) < len(self.gradients):
            yield "its gradients name a tensor twice"
        if self.tensors[0] in self.optional:
            yield "its first tensor cannot be optional"
        forward = self.signatures[: len(self.forms)]
        if self.gradients and not any(each.gradients for each in forward):
            yield "it has gradients, but no floating-point output for them to flow through"
        for each in forward:
            if each.saved and not each.gradients:
                yield f"{each.kernel} saves an output, but has no gradient"
            sources = [(name, tensor.like) for name, tensor in each.inputs.items()]
            sources += [(name, tensor.dtype) for name, tensor in each.outputs.items()]
            for name, source in sources:
                if source in self.optional:
                    yield f"{name} takes its type from {source}, which may be absent"
            for name in each.gradients:
                if each.inputs[name] != ABSENT and not set(each.inputs[name].dtypes) & set(FLOATS):
                    yield f"{name} holds integers, which have no gradient"
        for name in self.optional:
            given = [(s.kernel, s.attrs) for s in forward if s.inputs[name] != ABSENT]
            absent = [(s.kernel, s.attrs) for s in forward if s.inputs[name] == ABSENT]
            if not given or not absent or any(each in given for each in absent):
                yield f"it needs forms with and without {name}, which an attribute tells apart"
        if self.has_second_derivatives:
            yield from self._second_derivative_faults(forward)

    def _second_derivative_faults(self, forward: Sequence[Signature]) -> Iterator[str]:
        if sorted((*self.linear, *self.added, *self.piecewise)) != sorted(self.gradients):
            yield "linear, added and piecewise must name each of its gradients once"
        if self.added and not set(self.linear) - set(self.optional):
            yield "nothing is linear for its added tensors to be added to"
        for each in forward:
            if len(each.differentiable) > 1:
                yield "second derivatives need a single differentiable output"
            if self.linear and set(each.saved) & set(each.differentiable):
                yield "its gradient may not read an output that its linear tensors move"
