"""The probes' generated host code, beyond what running them shows."""

import numpy as np
import pytest

from ms_ops.backends import ascend, emulator
from ms_ops.backends.npu.assembly import op_type
from ms_ops.emulator import EmulatorError
from tests.contract import specs
from tests.support import on

pytestmark = pytest.mark.usefixtures("probes")


def tiling(kernel, inputs, attrs):
    return emulator.project(kernel).tiling(op_type(kernel), inputs, attrs)


def ragged(base=6, values=(5, 2, 3)):
    return [((base,), "float32"), (values, "float16"), ((3,), "int64")]


def measure(scale):
    return [((4, 1), "float16"), ((4,), "float32"), ((1,), scale)]


@pytest.mark.parametrize(
    ("kernel", "attr"),
    [("probe_many", ("factors", "listFloat")), ("probe_ragged", ("starts", "listInt"))],
)
def test_a_tuple_is_a_list_attribute_to_cann_and_to_mindspore(kernel, attr):
    (declared,) = emulator.project(kernel).describe(op_type(kernel)).attrs
    (registered,) = ascend.registration(kernel, ())["attr"]
    assert (declared.name, declared.type) == (registered["name"], registered["type"]) == attr


@pytest.mark.parametrize("starts", [(), (2**40,), (5, -7, 0, 9)])
def test_a_list_reaches_the_tiling_whole(starts):
    fields = tiling("probe_ragged", ragged(), {"starts": starts}).fields
    assert (fields["start_count"], fields["starts"]) == (len(starts), [*starts, 0, 0, 0, 0][:4])


@pytest.mark.parametrize("starts", [3, (1.5,)])
def test_a_list_of_the_wrong_kind_is_refused(starts):
    with pytest.raises(TypeError, match="starts must be listInt"):
        tiling("probe_ragged", ragged(), {"starts": starts})


@pytest.mark.parametrize(
    ("kernel", "inputs", "attrs", "cause"),
    [
        ("probe_ragged", ragged(base=5), [(0,)], "axis 0 of base must be H*C = 6, got 5"),
        # The product is 2^32, which must not wrap to 0.
        ("probe_ragged", ragged(0, (1, 2**16, 2**16)), [(0,)], "must be H*C = 4294967296"),
        ("probe_ragged", ragged(), [(0,) * 5], "a list may have at most 4 items"),
        # The shapes fit either form, so only the type shows whether `scale` was left out.
        ("probe_measure", measure("int32"), [1], "no form"),
        ("probe_measure", measure("float32"), [0], "no form"),
    ],
)
def test_a_call_that_fits_no_form_is_refused(kernel, inputs, attrs, cause, capfd):
    with pytest.raises(EmulatorError, match="refused the call"):
        tiling(kernel, inputs, attrs)
    assert cause in capfd.readouterr().err


def test_inputs_with_too_many_combinations_must_share_a_type():
    tensors = [np.ones(3, np.float32)] * 8 + [np.ones(3, np.float16)]
    with on("emulator-ascend910b"), pytest.raises(RuntimeError, match="no column .* x8=float16"):
        specs.probe_many(*tensors, [1] * 5)
