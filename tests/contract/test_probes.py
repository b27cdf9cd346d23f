"""Probe x backend x mode, against its formula. Gradients are against finite differences."""

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor, nn, ops

from ms_ops import samples
from ms_ops.tensors import execution_mode
from tests.contract import hybrid, specs
from tests.support import arrays_of, assert_close, on

pytestmark = pytest.mark.usefixtures("probes")


def select(values, threshold):
    return [values[values[:, 0] > threshold]]


def measure(values, bias, scale=1.0):
    length = np.linalg.norm(np.column_stack([values, bias]), axis=1)
    return [values * scale, length, np.array([float(values.shape[1])])]


def many(factors, **x):
    return [factors[j] * x[f"x{j}"] * x[f"x{j + 4}"] for j in range(5)]


def ragged(base, values, counts, starts):
    scans = np.split(values, np.cumsum(counts)[:-1])
    rows = [scan.sum(0).ravel() + base + starts[b % len(starts)] for b, scan in enumerate(scans)]
    return [np.array(rows)]


def normal(*shape):
    """Eighths, which every type holds exactly, and none near zero."""
    rng = np.random.default_rng(shape)
    return rng.integers(1, 17, shape) / 8 * rng.choice([-1, 1], shape)


def stacked(*counts):
    values = normal(sum(counts), 2, 3)
    return {"base": normal(6), "values": values, "counts": np.array(counts), "starts": (5, -7)}


ROWS = {"values": normal(4, 3), "bias": normal(4)}
NINE = {f"x{i}": row for i, row in enumerate(normal(9, 5))}
CASES = {
    "counted": (select, {"values": normal(7, 3), "threshold": 0.0}),
    "none_counted": (select, {"values": normal(7, 3), "threshold": 9.0}),
    "optional_given": (measure, {**ROWS, "scale": normal(3)}),
    "optional_absent": (measure, ROWS),
    "empty_axis": (measure, {**ROWS, "values": normal(4, 0), "scale": normal(0)}),
    "many": (many, {**NINE, "factors": [0.5, -1.0, 2.0, 0.25, 3.0]}),
    "ragged": (ragged, stacked(2, 0, 3)),
    "ragged_empty": (ragged, stacked(0, 0)),
}
WAYS = [
    *(("cpu", mode) for mode in samples.MODES),
    *(("emulator-ascend910b", mode) for mode in samples.MODES),
    *(("python", mode) for mode in ("arrays", "pynative", "graph")),
    *(("hybrid", mode) for mode in ("pynative", "graph")),
]


def in_type(args, dtype):
    floats = {key: value for key, value in arrays_of(args).items() if value.dtype.kind == "f"}
    return {**args, **{key: samples.cast(value, dtype) for key, value in floats.items()}}


class Loss(nn.Cell):
    """The sum of the squares of the chosen outputs."""

    def __init__(self, function, args, chosen):
        super().__init__()
        self.function, self.names, self.chosen = function, list(arrays_of(args)), chosen
        self.rest = {name: value for name, value in args.items() if name not in self.names}

    def construct(self, *tensors):
        named = {self.names[i]: tensors[i] for i in range(len(self.names))}
        found = self.function(**named, **self.rest)
        outputs = found if isinstance(found, tuple) else (found,)
        # MindSpore's sum of an empty Tensor is garbage.
        squares = [outputs[i].astype(ms.float32).reshape(-1) ** 2 for i in self.chosen]
        return ops.cat(squares + [ops.zeros(1, ms.float32)]).sum()


class JittedLoss(nn.Cell):
    """Compiled, under an eager gradient."""

    def __init__(self, *settings):
        super().__init__()
        self.loss = Loss(*settings)

    @ms.jit
    def construct(self, *tensors):
        return self.loss(*tensors)


class Gradients(nn.Cell):
    def __init__(self, loss):
        super().__init__()
        self.gradients = ops.GradOperation(get_all=True)(loss)

    def construct(self, *tensors):
        return self.gradients(*tensors)


def gradients(function, args, chosen, mode):
    tensors = [samples.to_tensor(array) for array in arrays_of(args).values()]
    network = Gradients((JittedLoss if mode == "jit" else Loss)(function, args, chosen))
    with execution_mode(ms.GRAPH_MODE if mode in ("graph", "dynamic") else ms.PYNATIVE_MODE):
        if mode == "dynamic":
            network.set_inputs(*(Tensor(shape=[None] * t.ndim, dtype=t.dtype) for t in tensors))
        return dict(zip(arrays_of(args), (each.asnumpy() for each in network(*tensors))))


def slopes(formula, args, chosen, name):
    def loss(step):
        outputs = formula(**{**args, name: args[name] + step.reshape(args[name].shape)})
        return sum(np.sum(outputs[i] ** 2) for i in chosen)

    steps = 1e-6 * np.eye(args[name].size)
    return np.reshape([(loss(step) - loss(-step)) / 2e-6 for step in steps], args[name].shape)


def check(case, mode, dtype, chosen=None):
    formula, args = CASES[case]
    name = f"probe_{formula.__name__}"
    function, wanted = getattr(specs, name), formula(**args)
    if mode != "jit":
        assert_close(samples.run(function, in_type(args, dtype), mode), wanted, 1e-6)
    if mode != "arrays":
        chosen = chosen or tuple(range(len(wanted)))
        found = gradients(function, in_type(args, dtype), chosen, mode)
        for key in set(specs.PROBES[name].gradients) & set(args):
            assert found[key].dtype.name == dtype
            tolerance = 1e-5 if dtype in ("float32", "float64") else 2e-2
            assert_close([found[key]], [slopes(formula, args, chosen, key)], tolerance)


@pytest.mark.parametrize(
    ("target", "mode"), WAYS + [(each, "jit") for each in ("cpu", "python", "emulator-ascend910b")]
)
@pytest.mark.parametrize("case", CASES)
def test_values_and_gradients(case, target, mode):
    with on(target):
        check(case, mode, "float32")


@pytest.mark.parametrize("mode", ["pynative", "graph"])
@pytest.mark.parametrize("target", ["cpu", "python"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
@pytest.mark.parametrize("case", ["counted", "optional_given"])
def test_other_types(case, dtype, target, mode):
    with on(target):
        check(case, mode, dtype)


@pytest.mark.parametrize("mode", ["pynative", "graph"])
@pytest.mark.parametrize("target", ["cpu", "python", "emulator-ascend910b"])
@pytest.mark.parametrize("chosen", [0, 1])
def test_a_gradient_through_one_of_several_outputs(chosen, target, mode):
    with on(target):
        check("optional_given", mode, "float32", (chosen,))


@pytest.mark.parametrize(
    ("target", "mode"), [way for way in WAYS if not way[0].startswith("emulator")]
)
@pytest.mark.parametrize(
    ("counts", "message"),
    [
        ([2, 2], "counts adds up to 4, but N is 5"),
        ([-1, 6], "counts holds -1, but a count is from 0 to N = 5"),
        ([2**63 - 1, 2**63 - 1, 7], "counts holds 9223372036854775807, but"),
    ],
    ids=["short", "negative", "overflow"],
)
def test_counts_that_do_not_add_up_are_refused(counts, message, target, mode):
    with on(target), pytest.raises(RuntimeError, match=f"probe_ragged: {message}"):
        samples.run(specs.probe_ragged, {**stacked(2, 3), "counts": np.array(counts)}, mode)


@pytest.mark.parametrize(("mode", "error"), [("arrays", ValueError), ("dynamic", RuntimeError)])
def test_a_product_is_checked_even_before_its_factors_are_met(mode, error):
    with pytest.raises(error, match=r"base must have shape \(H\*C,?\) with H = 2.*, C = 3"):
        samples.run(specs.probe_ragged, {**stacked(2, 3), "base": normal(5)}, mode)


@pytest.mark.parametrize("mode", ["arrays", "pynative"])
@pytest.mark.parametrize("count", [-1, 8])
def test_a_count_beyond_the_rows_is_refused(count, mode, monkeypatch):
    def miscounting(run, values, threshold):
        return np.array([count]), values, np.arange(len(values))

    monkeypatch.setattr(hybrid, "probe_select", miscounting)
    with on("python"), pytest.raises(RuntimeError, match=f"the kernel counted {count} of 7 rows"):
        samples.run(specs.probe_select, CASES["counted"][1], mode)


def test_only_an_optional_tensor_may_be_none():
    with pytest.raises(TypeError, match="probe_measure: bias must be a Tensor or a NumPy array"):
        specs.probe_measure(normal(4, 3), None)
