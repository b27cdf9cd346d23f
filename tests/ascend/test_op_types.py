"""What the generator makes of the specs' forms, and what it refuses to."""

import pytest

from ms_ops import samples
from ms_ops.backends.npu import hostgen, op_types
from ms_ops.schema import Floats, OpSpec, Output, Signature, SpecError
from ms_ops.specs import SPECS


def rules(signature):
    return signature.kernel, dict(signature.inputs), dict(signature.outputs)


@pytest.mark.parametrize("name", SPECS)
def test_every_sample_has_the_shapes_and_types_of_a_form(name):
    known = [rules(signature) for spec in SPECS.values() for signature in spec.signatures]
    own = [rules(signature) for signature in SPECS[name].signatures]
    for sample in SPECS[name].samples:
        args = samples.draw(sample, "float32")
        found = [
            rules(call.signature)
            for call, _ in samples.kernel_calls(samples.function_of(name), args)
        ]
        assert all(each in known for each in found), sample.name
        assert any(each in own for each in found), sample.name


def described(*signatures):
    """The op type of a kernel `k` whose forms are these (shape of x, output, attributes)."""

    def describe(ranks, shape, output, attrs):
        return Signature("k", {"x": Floats(shape)}, {"y": output}, attrs)

    forms = [((1,), *each) for each in signatures]
    return op_types.describe("k", [OpSpec("k", ("x",), describe, forms=forms)])


def test_only_an_attribute_that_chooses_the_shapes_is_a_condition():
    op = described(
        *(
            ("M N", Output("N k" if flip else "M k", "x"), {"flip": flip, "mode": mode, "k": k})
            for flip, k in [(0, 2), (1, 3)]
            for mode in (0, 1)
        )
    )
    assert [(form.when, form.outputs) for form in op.forms] == [
        ((("flip", (0,)),), ("M k",)),
        ((("flip", (1,)),), ("N k",)),
    ]


@pytest.mark.parametrize(
    ("output", "attrs", "cause"),
    [
        (Output("N", "x"), {"a": 1.0}, "no integer attribute tells which"),
        (Output("M", "int32"), {"a": 1.0}, "types must follow from its inputs'"),
        (Output("M", "x"), {"a": (1.0,)}, "differ in their tensors or their attributes"),
    ],
)
def test_forms_that_no_op_type_could_serve_are_refused(output, attrs, cause):
    with pytest.raises(SpecError, match=cause):
        described(("M N", Output("M", "x"), {"a": 0.0}), ("M N", output, attrs))


def test_a_kernel_needs_a_form_and_a_tiling():
    with pytest.raises(SpecError, match="no form of any spec launches it"):
        op_types.describe("k", SPECS.values())
    op = described(("N", Output("N", "x"), {}))
    with pytest.raises(SpecError, match="needs a struct KTiling, derived from Tiling"):
        hostgen.host_file({"MsOpsK": op}, "k.h", "struct OtherTiling : Tiling {\n};", [])
