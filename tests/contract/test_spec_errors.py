"""A spec that could not be served raises where it is written."""

import pytest

from ms_ops.schema import Floats, Input, Ints, OpSpec, Output, Signature, SpecError

X, Y, COUNT = {"x": Floats("N")}, {"y": Output("N", "x")}, Output("1", "int32")


def define(inputs=X, outputs=Y, attrs=(), signature=(), **spec):
    def describe(ranks):
        return Signature("kernel", inputs, outputs, dict(attrs), **dict(signature))

    settings = {"tensors": tuple(inputs), "forms": [((1,) * len(inputs),)], **spec}
    return OpSpec("operator", describe=describe, **settings)


def test_the_spec_that_the_others_depart_from_is_sound():
    assert [each.kernel for each in define(gradients=("x",)).signatures] == [
        "kernel",
        "kernel_grad",
    ]


FAULTS = {
    "'N-1' in 'N-1' is not a size": {"outputs": {"y": Output("N-1", "x")}},
    r"'N\^8/3' in .* is not a size": {"outputs": {"y": Output("N^8/3", "x")}},
    "the size M stands alone on no input's axis": {"outputs": {"y": Output("N*M", "x")}},
    "the size N stands alone on no": {"inputs": {"x": Floats("N+1")}},
    "the size K stands alone on no": {"inputs": {**X, "i": Ints("N", (0, "K"))}},
    "k in 'k' is no integer attribute": {"outputs": {"y": Output("k", "x")}, "attrs": {"k": 1.5}},
    "y needs an axis": {"outputs": {"y": Output("", "x")}},
    "'z', is neither a type nor an input": {"outputs": {"y": Output("N", "z")}},
    "x has the unknown types": {"inputs": {"x": Input("N", ("float",))}},
    "x is like y, which is no earlier input": {"inputs": {"x": Input("N", ("int32",), like="y")}},
    "x holds counts or indices": {"inputs": {"x": Input("N", ("float32",), sums_to="N")}},
    "'a b' must be an identifier": {"attrs": {"a b": 1}},
    "attribute a must be an int, a float, or a tuple": {"attrs": {"a": "max"}},
    r"attribute a must be .* got \(1, 2.0\)": {"attrs": {"a": (1, 2.0)}},
    r"attribute a must be .* got \(\)": {"attrs": {"a": ()}},
    "y is counted by n, which is no int32 output of one": {
        "outputs": {"y": Output("N", "x", counted_by="n"), "n": Output("N", "int32")}
    },
    "the size N is kept for the rows of y": {
        "outputs": {"y": Output("N", "x", counted_by="n"), "n": COUNT}
    },
    "its own gradient takes one tensor": {
        "outputs": {**Y, "count": COUNT},
        "signature": {"adjoint_attrs": {}},
    },
    "no floating-point output for them to flow through": {
        "outputs": {"count": COUNT},
        "gradients": ("x",),
    },
    "i holds integers, which have no gradient": {
        "inputs": {**X, "i": Ints("N")},
        "gradients": ("i",),
    },
    "x needs an axis": {"inputs": {"x": Floats(""), "z": Floats("N")}},
    "y is saved, so count must be saved too": {
        "outputs": {"y": Output("N", "x", counted_by="count", saved=True), "count": COUNT}
    },
    "no size N is from 3 to 1": {"signature": {"bounds": {"N": (3, 1)}}},
    "name a tensor twice": {"gradients": ("x", "x")},
    "w takes its type from z, which may be absent": {
        "inputs": {**X, "z": Floats("N"), "w": Input("N", ("float32",), like="z")},
        "optional": ("z",),
    },
    "must name each of its gradients once": {
        "inputs": {**X, "z": Floats("N")},
        "gradients": ("x", "z"),
        "linear": ("x",),
    },
    "nothing is linear for its added tensors": {"gradients": ("x",), "added": ("x",)},
    "need a single differentiable output": {
        "outputs": {**Y, "z": Output("N", "x")},
        "gradients": ("x",),
        "linear": ("x",),
    },
    "may not read an output that its linear tensors move": {
        "outputs": {"y": Output("N", "x", saved=True)},
        "gradients": ("x",),
        "linear": ("x",),
    },
    "z is not among its tensors": {"gradients": ("z",)},
    "saves an output, but has no gradient": {"outputs": {"y": Output("N", "x", saved=True)}},
    "would take two tensors named x": {
        "outputs": {"x": Output("N", "x", saved=True)},
        "gradients": ("x",),
    },
    "the kernel's inputs must be z": {"tensors": ("z",)},
    "at least one form": {"forms": []},
    "forms with and without z, which an attribute tells apart": {
        "inputs": {**X, "z": Floats("N")},
        "optional": ("z",),
        "forms": [((1, 1),), ((1, None),)],
    },
    "y takes its type from z, which may be absent": {
        "inputs": {**X, "z": Floats("N")},
        "outputs": {"y": Output("N", "z")},
        "optional": ("z",),
        "forms": [((1, None),)],
    },
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named(message):
    with pytest.raises(SpecError, match=message):
        define(**FAULTS[message])
