"""What an op type takes, gathered from every launch of it that the specs' forms lead to."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ms_ops.backends.npu import sequences, settings
from ms_ops.chips import MISSING_EVERYWHERE
from ms_ops.inference import infer_dtypes
from ms_ops.schema import ABSENT, MEASURE, Attr, Input, OpSpec, Output, Signature, SpecError

MOST_COLUMNS = 128
"""An OpDef lists every combination of types, and nine inputs of three types each have 19,683.
Where a form would have more than this, its inputs that allow the same types must share one."""


class Form(NamedTuple):
    """One rule for the shapes, in the language of `sizes.py`."""

    when: tuple[tuple[str, tuple[int | str, ...]], ...]
    """What it holds for: the values of some attributes, and the types of some inputs."""
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    picks_from: str


class OpType(NamedTuple):
    kernel: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attrs: dict[str, str]
    """Each one's kind, as MindSpore and CANN spell it: int, float, listInt or listFloat."""
    columns: tuple[tuple[str, ...], ...]
    """The combinations of types, each with the inputs' and then the outputs'."""
    forms: tuple[Form, ...]


def describe(kernel: str, specs: Iterable[OpSpec]) -> OpType:
    """The op type of a kernel. Launches that no single one could serve raise `SpecError`."""
    launches = [
        variant
        for spec in specs
        for signature in spec.signatures
        for sequence in sequences.every_sequence(signature)
        for step in sequence
        for variant in settings.variants(step)
        if variant.kernel == kernel
    ]
    if not launches:
        raise SpecError(f"{kernel}: no form of any spec launches it")
    layouts = {
        (len(each.inputs), len(each.outputs), *zip(each.attrs, map(_kind, each.attrs.values())))
        for each in launches
    }
    if len(layouts) > 1:
        raise SpecError(f"{kernel}: its launches differ in their tensors or their attributes")

    attrs = {name: _kind(value) for name, value in launches[0].attrs.items()}
    inputs = _names("input", [each.inputs for each in launches], attrs)
    outputs = _names("output", [each.outputs for each in launches], (*attrs, *inputs))
    columns = tuple(dict.fromkeys(column for each in launches for column in _columns(each)))
    if len({column[: len(inputs)] for column in columns}) < len(columns):
        raise SpecError(f"{kernel}: its outputs' types must follow from its inputs' alone")
    return OpType(kernel, inputs, outputs, attrs, columns, _forms(launches, inputs))


def _kind(value: Attr) -> str:
    if isinstance(value, tuple):
        return "listFloat" if isinstance(value[0], float) else "listInt"
    return "float" if isinstance(value, float) else "int"


def _names(side: str, launches: Sequence[Iterable[str]], taken: Iterable[str]) -> tuple[str, ...]:
    """Launches are wired by name, so a tensor may have several. It is then named by its place."""
    return tuple(
        names[0] if len(set(names)) == 1 and names[0] not in taken else f"{side}{place}"
        for place, names in enumerate(zip(*launches))
    )


def _dtypes(tensor: Input) -> tuple[str, ...]:
    if tensor == ABSENT:
        return ("int32",)
    return tuple(dtype for dtype in tensor.dtypes if dtype not in MISSING_EVERYWHERE)


def _columns(launch: Signature) -> list[tuple[str, ...]]:
    free = {name: _dtypes(tensor) for name, tensor in launch.inputs.items() if not tensor.like}
    tied = math.prod(map(len, free.values())) > MOST_COLUMNS
    groups = {name: dtypes if tied else name for name, dtypes in free.items()}
    choices = {groups[name]: dtypes for name, dtypes in free.items()}
    columns = []
    for choice in itertools.product(*choices.values()):
        chosen, known = dict(zip(choices, choice)), {MEASURE: "float32"}
        for name, tensor in launch.inputs.items():
            known[name] = known[tensor.like] if tensor.like else chosen[groups[name]]
        dtypes = [known[name] for name in launch.inputs]
        columns.append((*dtypes, *infer_dtypes(launch.kernel, launch, dtypes)))
    return columns


def _shapes(tensors: Iterable[Input | Output]) -> tuple[str, ...]:
    return tuple(" ".join(tensor.shape.split()) for tensor in tensors)


def _forms(launches: Sequence[Signature], inputs: Sequence[str]) -> tuple[Form, ...]:
    switches = [name for name in launches[0].attrs if _is_switch(name, launches)]
    dtypes = [tuple(map(_dtypes, each.inputs.values())) for each in launches]
    varying = [place for place, each in enumerate(zip(*dtypes)) if len(set(each)) > 1]
    forms: dict[tuple[object, ...], Form] = {}
    for launch, own in zip(launches, dtypes):
        values = {name: value for name, value in launch.attrs.items() if isinstance(value, int)}
        form = Form(
            (
                *((name, (values[name],)) for name in switches),
                *((inputs[place], own[place]) for place in varying),
            ),
            _shapes(launch.inputs.values()),
            _shapes(launch.outputs.values()),
            launch.picks_from,
        )
        first = forms.setdefault((form.when, _nameless(form.inputs)), form)
        if _nameless(first.inputs + first.outputs) != _nameless(form.inputs + form.outputs):
            raise SpecError(
                f"{launch.kernel}: the same inputs give {first.outputs} or {form.outputs}, "
                "and no integer attribute tells which"
            )
    # The host tries them in order, and low ranks are the common ones.
    return tuple(sorted(forms.values(), key=lambda form: len(" ".join(form.inputs).split())))


def _is_switch(attr: str, launches: Sequence[Signature]) -> bool:
    """Whether it chooses among the forms, as `channels_last` does.

    The forms then list all its values. Of any other attribute they only hold an example.
    """
    rules: dict[Attr, set[tuple[str, ...]]] = {}
    for launch in launches:
        shapes = _shapes((*launch.inputs.values(), *launch.outputs.values()))
        if _kind(launch.attrs[attr]) != "int" or attr in re.findall(r"\w+", " ".join(shapes)):
            return False
        types = map(repr, map(_dtypes, launch.inputs.values()))
        rules.setdefault(launch.attrs[attr], set()).add((*shapes, *types))
    return len(set(map(frozenset, rules.values()))) > 1


def _nameless(shapes: Sequence[str]) -> str:
    """The shapes with their sizes numbered as they appear, so that "B N N" equals "B M M"."""
    numbers: dict[str, str] = {}
    return re.sub(
        r"\b[A-Z]\w*", lambda size: numbers.setdefault(size[0], f"#{len(numbers)}"), repr(shapes)
    )
