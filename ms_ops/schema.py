"""The types that an operator's spec is written in.

A spec turns a call's plain arguments into a `Signature`: a kernel, its attributes, and symbolic
shapes. Argument checks, shape and dtype inference, gradients and every backend's binding derive
from that one description.

A shape is a string of sizes. A size is a number (`7`), a name that stands for the same number
wherever it appears (`N`), a name plus a number (`C+3`), or one rounded up to a multiple (`N^16`).
A rounded size may be divided by a factor of its multiple (`N^256/32`).
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

Shape = tuple[int, ...]

UNKNOWN = -1
"""A size that a dynamic-shape graph learns only when it runs."""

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


class Size(NamedTuple):
    """`name + offset`, rounded up to `multiple`, over `divisor`. A plain number has no name."""

    name: str
    offset: int
    multiple: int
    divisor: int

    def value(self, sizes: Mapping[str, int]) -> int:
        base = sizes.get(self.name, UNKNOWN) if self.name else 0
        if base == UNKNOWN:
            return UNKNOWN
        return -(-(base + self.offset) // self.multiple) * self.multiple // self.divisor


@lru_cache(maxsize=1024)
def parse_shape(shape: str) -> tuple[Size, ...]:
    sizes = []
    for word in shape.split():
        match = re.fullmatch(r"([A-Z]\w*)?\+?(\d+)?(?:\^(\d+)(?:/(\d+))?)?", word)
        if match is None:
            raise ValueError(f"{word!r} in {shape!r} is not a size")
        sizes.append(
            Size(match[1] or "", int(match[2] or 0), int(match[3] or 1), int(match[4] or 1))
        )
    return tuple(sizes)


@dataclass(frozen=True)
class Input:
    """A tensor that a kernel reads."""

    shape: str
    dtypes: tuple[str, ...]
    index_range: tuple[int, str] | None = None
    """For indices: the lowest valid value, and the name of the size that they stay below."""
    hint: str = ""
    """What to do about a wrong shape."""


def Floats(shape: str) -> Input:
    return Input(shape, FLOATS)


def Ints(shape: str, index_range: tuple[int, str] | None = None) -> Input:
    return Input(shape, INTS, index_range)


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
    fill: int = 0
    """Its value where there is nothing to read: no points, no boxes, no pixels."""


@dataclass(frozen=True)
class Signature:
    """One kernel with its attributes settled. Tensors and attributes are passed in this order."""

    kernel: str
    inputs: Mapping[str, Input]
    outputs: Mapping[str, Output]
    attrs: Mapping[str, int | float] = field(default_factory=dict)
    picks_from: str = ""
    """The name of a size that may be 0 only when the outputs are empty too."""
    gradients: tuple[str, ...] = ()
    """The inputs that the only output has a gradient to."""
    adjoint_attrs: Mapping[str, int | float] | None = None
    """Set where the gradient is this same kernel, run on `grad` with these attributes."""

    def __hash__(self) -> int:
        return hash((self.kernel, *self.inputs.values(), *self.attrs.values()))

    def backward(self) -> Signature:
        """The gradient: `<kernel>_grad` takes the inputs and `grad`, and gives `grad_<input>`s."""
        (output,) = self.outputs.values()
        grad = Input(output.shape, self.inputs[output.dtype].dtypes)
        if self.adjoint_attrs is not None:
            ((name, source),) = self.inputs.items()
            return replace(
                self,
                inputs={name: grad},
                outputs=dict.fromkeys(self.outputs, Output(source.shape, name)),
                attrs=self.adjoint_attrs,
                adjoint_attrs=self.attrs,
            )
        return Signature(
            f"{self.kernel}_grad",
            {**self.inputs, "grad": grad},
            {f"grad_{name}": Output(self.inputs[name].shape, name) for name in self.gradients},
            self.attrs,
        )


@dataclass(frozen=True)
class Sample:
    """One call that every backend is tested and checked on."""

    name: str
    draw: Callable[[Any], dict[str, Any]]
    """From a NumPy `Generator` to the public function's arguments, by name. Arrays of float64 take
    the type under test; arrays of any other type stay as they are."""
    smooth: bool = True
    """False where it sits on a kink or holds NaN, so that finite differences say nothing."""


@dataclass(frozen=True)
class OpSpec:
    """Everything about one public function but its kernels."""

    name: str
    tensors: tuple[str, ...]
    """The names of the function's tensor arguments."""
    describe: Callable[..., Signature]
    """From the tensors' ranks and the other arguments to the signature. It raises on bad ones."""
    samples: Sequence[Sample] = ()
    gradients: tuple[str, ...] = ()
    """The tensor arguments that have a gradient."""
    tolerance: float = 0.0
    """The float32 error allowed, relative to the largest value in a result (or to 1, if larger).
    Rounding the result to its own type comes on top. Integers always match exactly."""
