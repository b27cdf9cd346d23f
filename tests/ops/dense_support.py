"""What the tests of the gathering, sampling, searching and turning operators share."""

import numpy as np
import pytest

from ms_ops import samples
from ms_ops.specs import SPECS
from tests.support import TARGETS, assert_close, expected, on

every_target = pytest.mark.parametrize("target", TARGETS)
# All but `hybrid`, whose compiler takes seconds for each new shape. `python` runs its functions.
every_code_path = pytest.mark.parametrize("target", [name for name in TARGETS if name != "hybrid"])
# For what raises on a bad value, which an Ascend C kernel cannot.
every_host_target = pytest.mark.parametrize("target", ["cpu", "python", "hybrid"])


def run(target, name, args, grad=None):
    """The result or, given `grad`, the gradients. Only Tensors reach the hybrid compiler."""
    mode = "pynative" if target == "hybrid" else "arrays"
    with on(target):
        return samples.run(samples.function_of(name), args, mode, grad, SPECS[name].gradients)


def assert_gives(target, name, args, wanted, grad=None, tolerance=0.0):
    """Holds both the backend and the oracle to values that were worked out elsewhere."""
    wanted = [np.asarray(values) for values in wanted]
    assert_close(expected(name, args, grad), wanted, tolerance)
    assert_close(run(target, name, args, grad), wanted, tolerance)


def assert_gradient_is_the_adjoint(target, name, args, linear_in):
    """<f(x), g> = <x, f'(g)> for each of the arguments that f is linear in."""
    (result,) = run(target, name, args)
    grad = samples.draw_grad(result)
    gradients = dict(zip(SPECS[name].gradients, run(target, name, args, grad)))
    terms = samples.widen(result) * grad
    for key in linear_in:
        product = np.sum(samples.widen(args[key]) * gradients[key])
        assert product == pytest.approx(terms.sum(), abs=1e-5 * (1 + np.abs(terms).sum()))


def normal(shape, dtype="float32", seed=0):
    return samples.cast(np.random.default_rng(seed).standard_normal(shape, np.float32), dtype)
