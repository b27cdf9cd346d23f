"""What the tests of the Ascend kernels share."""

from functools import cache

import numpy as np
import pytest

import ms_ops
from ms_ops import samples
from ms_ops.backends.npu.plan import every_plan
from ms_ops.chips import CHIPS
from ms_ops.selection import SOCS
from ms_ops.specs import SPECS
from tests.emulator.streams import stream
from tests.support import assert_matches_oracle, on, on_a_chip

every_chip = pytest.mark.parametrize("soc", SOCS)
# One with each kind of DMA, for the tests that take longer.
two_chips = pytest.mark.parametrize("soc", ["ascend910b", "ascend310p"])


def checked_launches(soc, name, args):
    """The launches of a call and of its gradient, whose results must match the oracle."""
    with on(f"emulator-{soc}"), ms_ops.record_launches() as launches:
        assert_matches_oracle(name, args)
    return launches


def cycles_of(function, *args, soc="ascend910b", **named):
    """The modelled cycles of all the launches that a call takes."""
    with on(f"emulator-{soc}"), ms_ops.record_launches() as launches:
        function(*args, **named)
    assert launches
    return sum(launch.cycles for launch in launches)


@cache
def copy_cycles(needed_bytes, soc="ascend910b"):
    """Those of a plain copy by all cores, which reads half of these bytes and writes the rest."""
    return stream("copy", needed_bytes // 4, soc=soc).cycles


def assert_no_cliff(cycles, work):
    """Between neighbouring sizes, the cycles for a unit of work at most double.

    They may fall by any factor, as they do while a launch's set-up is most of its length.
    """
    each = np.divide(cycles, work)
    assert len(each) > 1 and (np.diff(work) >= 0).all()
    assert (each[1:] <= 2 * each[:-1]).all(), dict(zip(work, each))


@cache
def sample_calls():
    """The distinct kernel calls of every operator's samples, gradients included."""
    calls = {}
    for name, spec in SPECS.items():
        for sample in spec.samples if on_a_chip(name) else ():
            args = samples.draw(sample, "float32")
            for call, arrays in samples.kernel_calls(samples.function_of(name), args):
                calls.setdefault(call.signature, call)
                if call.signature.gradients and samples.has_gradient(spec, args):
                    grad = np.empty(call.out_shapes[0], call.out_dtypes[0])
                    backward, _ = samples.gradient_call(call, arrays, grad)
                    calls.setdefault(backward.signature, backward)
    return list(calls.values())


def launches_of(kernel, calls):
    """The launches of one op type that these calls take."""
    return [
        each for call in calls for each in all_launches(call) if each.signature.kernel == kernel
    ]


@cache
def all_launches(call):
    return [launch for plan in every_plan(call) for launch in plan.launches]


def chips_with(kernel):
    """Those that the kernel is built for."""
    return [soc for soc, chip in CHIPS.items() if chip.has(kernel)]
