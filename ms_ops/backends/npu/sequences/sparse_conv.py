"""A sparse convolution is a matrix product for each chunk of its window's offsets.

A chunk's columns hold each site's neighbours side by side, with zeros where there is none, and one
more row of zeros, so that `MatMul` never gets an empty matrix. The gradient to the features is the
same convolution along `targets`. Each chunk's product with the incoming gradient is a piece of the
weight's.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import cast

from ms_ops.backends.npu import matmul
from ms_ops.backends.npu.sequences._wiring import Rewired, as_inputs, attrs_of
from ms_ops.schema import ABSENT, FLOATS, Floats, Input, Output, Signature

_AT_ONCE = 4  # The matrices that one launch adds or joins.
_SIDES = ("depth", "height", "width")
_INT32, _FLOAT32 = ("int32",), ("float32",)


def _window(signature: Signature) -> int:
    return math.prod(cast(int, signature.attrs[side]) for side in _SIDES)


def _chunks(signature: Signature) -> list[range]:
    offsets, chunk = range(_window(signature)), cast(int, signature.attrs["chunk"])
    return [offsets[first : first + chunk] for first in offsets[::chunk]]


def _filled(role: str, names: Sequence[str]) -> dict[str, str]:
    """`_AT_ONCE` inputs. Where there are fewer tensors, the last is passed again, and not read."""
    return {f"{role}{i}": names[min(i, len(names) - 1)] for i in range(_AT_ONCE)}


def _columns(signature: Signature, chunk: range, values: str, table: str, after: str) -> Signature:
    """It reads neither `inverse`, whose shape the host checks, nor `after`. That is the product of
    the chunk before: without it, a graph could gather all chunks before it multiplies one."""
    inverse = "targets" if table == "sources" else "sources"
    return Rewired(
        "sparse_conv_columns",
        {
            "values": Floats("N C"),
            "table": Input("window M", _INT32),
            "inverse": Input("window N", _INT32),
            "after": Floats("I J"),
        },
        {"columns": Output("M+1 offsets*C", "float32")},
        {"window": _window(signature), "first": chunk.start, "offsets": len(chunk)},
        known_as={"values": values, "table": table, "inverse": inverse, "after": after},
    )


def _matrix(signature: Signature, chunk: range, backward: bool) -> Signature:
    """`walk` is the weight's first offset and the step to the next."""
    mirrored = backward and signature.attrs["mirrored"]
    attrs = {
        **attrs_of(signature, *_SIDES),
        "walk": (_window(signature) - 1 - chunk.start, -1) if mirrored else (chunk.start, 1),
        "offsets": len(chunk),
        "stacked": int(backward),
    }
    outputs = {"matrix": Output("offsets*O C" if backward else "O offsets*C", "float32")}
    return Signature("sparse_conv_matrix", {"weight": signature.inputs["weight"]}, outputs, attrs)


def _sum(terms: Sequence[str], table: str, like: str, total: str, biased: bool) -> Signature:
    """`total` has a row for each column of `table`, and the type of `like`."""
    return Rewired(
        "sparse_conv_sum",
        {
            **{f"term{i}": Input(f"R{i} C", _FLOAT32) for i in range(_AT_ONCE)},
            "bias": Input("O", (*FLOATS, *_INT32)),
            "table": Input("K N", _INT32),
            "like": Floats("I J"),
        },
        {"total": Output("N C", "like")},
        {"terms": len(terms), "biased": int(biased)},
        known_as={**_filled("term", terms), "table": table, "like": like, "total": total},
    )


def _convolution(signature: Signature, backward: bool = False) -> Iterator[Signature]:
    values, table = ("grad", "targets") if backward else ("features", "sources")
    terms: list[str] = []
    for chunk in _chunks(signature):
        if len(terms) == _AT_ONCE:
            yield _sum(terms, table, terms[0], terms[0], False)
            del terms[1:]
        yield _columns(signature, chunk, values, table, terms[-1] if terms else values)
        yield _matrix(signature, chunk, backward)
        terms.append(f"term{len(terms)}")
        yield matmul.step("columns", "matrix", terms[-1], transpose_b=not backward)
    biased = bool(signature.attrs["biased"]) and not backward
    yield _sum(terms, table, "features", "grad_features" if backward else "convolved", biased)


def _join(signature: Signature, pieces: dict[str, int], joined: str, whole: bool) -> Signature:
    """`pieces` has the number of offsets in each."""
    weight = signature.inputs["weight"]
    others = {f"piece{i}": Input(f"O W{i}", FLOATS, like="piece0") for i in range(1, _AT_ONCE)}
    return Rewired(
        "sparse_conv_join",
        {"piece0": Floats("O W0"), **others, "weight": weight},
        {"joined": Output(weight.shape if whole else "O offsets*C", "weight")},
        {**attrs_of(signature, *_SIDES), "offsets": sum(pieces.values()), "whole": int(whole)},
        known_as={**_filled("piece", list(pieces)), "joined": joined},
    )


def _to_weight(signature: Signature) -> Iterator[Signature]:
    pieces, after = {}, "grad_features"
    for chunk in _chunks(signature):
        yield _columns(signature, chunk, "features", "sources", after)
        after = f"piece{chunk.start}"
        yield matmul.step("widened", "columns", after, transpose_a=True)
        pieces[after] = len(chunk)
    while len(pieces) > _AT_ONCE:
        items, pieces = list(pieces.items()), {}
        for first in range(0, len(items), _AT_ONCE):
            group, name = dict(items[first : first + _AT_ONCE]), items[first][0]
            yield _join(signature, group, name, False)
            pieces[name] = sum(group.values())
    yield _join(signature, pieces, "grad_weight", True)


def _gradient(signature: Signature) -> list[Signature]:
    grad, parts = {"grad": Floats("N C")}, {"parts": Output("64 C", "float32")}
    bias = Floats("C") if signature.attrs["biased"] else ABSENT
    return [
        *_convolution(signature, backward=True),
        Signature("sparse_conv_widen", grad, {"widened": Output("N+1 C", "float32"), **parts}),
        Signature(
            "sparse_conv_grad_bias",
            {"bias": bias, **grad, **as_inputs(parts)},
            {"grad_bias": Output(bias.shape, "bias")},
            attrs_of(signature, "biased"),
        ),
        *_to_weight(signature),
    ]


SEQUENCES = {
    "sparse_conv": lambda signature: list(_convolution(signature)),
    "sparse_conv_grad": _gradient,
}
