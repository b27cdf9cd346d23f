"""Operator x backend x input type x way of casting x mode, against the oracles, with gradients.

PyNative leaves a Cell's inputs as they are, and a graph casts them at its entry. So the Cell
reports the types that it received, and the oracle is given its inputs in those.
"""

import importlib.util
import itertools
import sys
from functools import cache

import mindspore as ms
import numpy as np
import pytest
from mindspore import amp, nn, ops

from ms_ops import samples
from ms_ops.schema import FLOATS
from ms_ops.specs import SPECS
from ms_ops.tensors import execution_mode
from tests.oracles.result_types import result_types
from tests.support import arrays_of, assert_close, expected, on, on_a_chip

CASTS = {
    "to_float16": lambda cell: cell.to_float(ms.float16),
    "to_float32": lambda cell: cell.to_float(ms.float32),
    "to_bfloat16": lambda cell: cell.to_float(ms.bfloat16),
    **{
        level: lambda cell, level=level: amp.auto_mixed_precision(cell, level)
        for level in ("O1", "O2", "O3", "auto")
    },
}
# "mixed" is float16 for the features, and float32 for the rest.
INPUT_TYPES = [*FLOATS, "mixed"]
BACKENDS = ["cpu", "python", "hybrid", "emulator-ascend910b"]
COARSEST_FIRST = ["bfloat16", "float16", "float32", "float64"]

# Level O1 rewrites a Cell's source, so it is written out as a user would write it.
SOURCE = """
import mindspore as ms
from mindspore import Tensor, nn

from {module} import {name}

FLOATS = (ms.float32, ms.float16, ms.bfloat16, ms.float64)


def types_of(tensors):
    def number(tensor):
        return sum([i + 1 if tensor.dtype == FLOATS[i] else 0 for i in range(4)])

    return Tensor([number(tensor) for tensor in tensors], ms.int32)


class Network(nn.Cell):
    def construct(self, {tensors}):
        found = {name}({arguments})
        received = types_of(({tensors},))
        return found, received
"""


@cache
def drawn(name, dtype):
    args = samples.draw(SPECS[name].samples[0], "float32" if dtype == "mixed" else dtype)
    floats = [key for key, value in arrays_of(args).items() if value.dtype == np.float32]
    if dtype == "mixed" and floats:
        key = (SPECS[name].gradients or floats)[0]
        inputs = SPECS[name].signatures[0].inputs
        for each in floats:
            if key in (each, inputs[each].like):
                args[each] = samples.cast(args[each], "float16")
    return args


@pytest.fixture(scope="module")
def network_for(tmp_path_factory):
    folder = tmp_path_factory.mktemp("networks")

    def build(name):
        module = f"network_of_{name}"
        if module not in sys.modules:
            args = drawn(name, "float32")
            tensors = list(arrays_of(args))
            source = SOURCE.format(
                module=samples.function_of(name).__module__,
                name=SPECS[name].public_name,
                tensors=", ".join(tensors),
                arguments=", ".join(f"{k}={k if k in tensors else repr(args[k])}" for k in args),
            )
            (folder / f"{module}.py").write_text(source)
            spec = importlib.util.spec_from_file_location(module, folder / f"{module}.py")
            sys.modules[module] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[module])
        return sys.modules[module].Network()

    return build


class Weighted(nn.Cell):
    """Outside the cast Cell: its first result times fixed weights."""

    def __init__(self, network, weights):
        super().__init__()
        self.network, self.weights = network, weights

    def construct(self, *tensors):
        found = self.network(*tensors)[0]
        first = found[0] if isinstance(found, tuple) else found
        return first.astype(ms.float32) * self.weights


class Gradients(nn.Cell):
    def __init__(self, network, weights):
        super().__init__()
        self.gradients = ops.GradOperation(get_all=True)(Weighted(network, weights))

    def construct(self, *tensors):
        return self.gradients(*tensors)


def in_type(array, dtype):
    return samples.cast(samples.widen(array), dtype)


def rounded(array, *dtypes):
    """In the coarsest type that it has passed through."""
    if array.dtype.name not in FLOATS:
        return array
    return in_type(array, min(array.dtype.name, *dtypes, key=COARSEST_FIRST.index))


def cases():
    """PyNative gets every combination on `cpu`, and elsewhere two input types for each cast, in
    turn. A graph takes a compile, so there the casts rotate too."""
    for turn, (name, target, cast) in enumerate(itertools.product(SPECS, BACKENDS, CASTS)):
        on_emulator = target.startswith("emulator")
        if on_emulator and not on_a_chip(name):
            continue
        dtypes = [dtype for dtype in INPUT_TYPES if not (on_emulator and dtype == "float64")]
        if target == "hybrid":  # These share one compiled function.
            dtypes = ["float32", "float16", "bfloat16"]
        shifted = (list(CASTS).index(cast) + list(SPECS).index(name)) % len(CASTS)
        two = [dtypes[(shifted + step) % len(dtypes)] for step in (0, 2)]
        ways = [("pynative", dtype) for dtype in (dtypes if target == "cpu" else two)]
        # The graphs of `hybrid` are those of `python`.
        in_turn = {"cpu": (0,), "python": (1,), "hybrid": ()}.get(target, (2,))
        if shifted in in_turn or (target, cast) == ("cpu", "to_float16"):
            ways.append(("graph", dtypes[turn % len(dtypes)]))
        for mode, dtype in ways:
            yield pytest.param(
                name, target, mode, dtype, cast, id=f"{name}-{target}-{mode}-{dtype}-{cast}"
            )


@pytest.mark.parametrize(("name", "target", "mode", "dtype", "cast"), list(cases()))
def test_right_for_the_inputs_that_it_receives(name, target, mode, dtype, cast, network_for):
    spec, args = SPECS[name], drawn(name, dtype)
    arrays = arrays_of(args)
    tensors = [samples.to_tensor(array) for array in arrays.values()]
    with on(target), execution_mode(ms.GRAPH_MODE if mode == "graph" else ms.PYNATIVE_MODE):
        network = CASTS[cast](network_for(name))
        found, types = network(*tensors)
        outputs = [each.asnumpy() for each in (found if isinstance(found, tuple) else (found,))]
        received = {
            key: in_type(array, FLOATS[number - 1]) if number else array
            for (key, array), number in zip(arrays.items(), types.tolist())
        }
        if mode == "pynative":
            assert [a.dtype for a in received.values()] == [a.dtype for a in arrays.values()]

        own_types = result_types(name, received)[: len(outputs)]
        if cast.startswith("to_"):  # Amp widens a network's results.
            assert [output.dtype.name for output in outputs] == own_types
        wanted = expected(name, {**args, **received})
        assert_close(list(map(rounded, outputs, own_types)), wanted, spec.tolerance)
        if not spec.gradients:
            return

        # Eighths, which every type holds exactly.
        weights = np.random.default_rng(0).integers(-16, 17, wanted[0].shape) / np.float32(8)
        weights = weights.astype(np.float32)
        gradients = dict(zip(arrays, Gradients(network, samples.to_tensor(weights))(*tensors)))
        for key, slope in zip(spec.gradients, expected(name, {**args, **received}, weights)):
            gradient = gradients[key].asnumpy()
            assert gradient.dtype == arrays[key].dtype
            assert_close([rounded(gradient, received[key].dtype.name)], [slope], spec.tolerance)
