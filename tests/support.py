"""What the test modules share."""

import importlib
import inspect
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import ms_ops
from ms_ops import samples, selection
from ms_ops.specs import SPECS
from tests import oracles
from tests.oracles.result_types import result_types

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"

# Every backend that can run without a device, by the name that test ids use.
TARGETS = {
    "cpu": ("cpu", None),
    "python": ("python", None),
    "hybrid": ("hybrid", None),
    **{f"emulator-{soc}": ("emulator", soc) for soc in selection.SOCS},
}


@contextmanager
def on(target, dtype="float32"):
    """Runs the block on one of `TARGETS`, or skips the test with the reason why it cannot."""
    name, soc = TARGETS[target]
    reason = selection.backend_class(name).why_unavailable()
    if reason:
        pytest.skip(reason)
    if dtype in selection.named_backend(name, soc).missing_dtypes:
        pytest.skip(f"{target} lacks {dtype}")
    with ms_ops.use_backend(name, soc):
        yield


def on_a_chip(name, soc=None, sample=None):
    """Whether the operator has its Ascend C kernels. `emulator` refuses the others by name.

    Given a chip, whether that runs the sample or, without one, every form of the operator.
    """
    spec, backend = SPECS[name], selection.backend_class("emulator")(soc)
    if not any(map(backend.refuses, spec.signatures)):
        return True
    if sample is None or backend.lacks(spec):
        return False
    calls = samples.kernel_calls(samples.function_of(name), samples.draw(sample, "float32"))
    return not any(backend.refuses(call.signature) for call, _ in calls)


def data_file(name):
    """A real scan. Their licences forbid shipping them, so a test skips where they are absent."""
    if not (DATA / name).exists():
        pytest.skip(f"the public sample {name} is not in ../shared/data")
    return DATA / name


def script(name):
    """A module of scripts/ or scripts/examples."""
    for folder in (ROOT / "scripts", ROOT / "scripts" / "examples"):
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
    return importlib.import_module(name)


def arrays_of(args):
    return {key: value for key, value in args.items() if isinstance(value, np.ndarray)}


def expected(name, args, grad=None):
    """The oracle's outputs for the arguments or, given `grad`, its gradients."""
    oracle = oracles.find(name if grad is None else f"{name}_grad")
    arrays = arrays_of(args)
    wide = {**args, **{key: samples.widen(value) for key, value in arrays.items()}}
    if "real" in inspect.signature(oracle).parameters:
        double = any(value.dtype == np.float64 for value in arrays.values())
        wide["real"] = np.float64 if double else np.float32
    with np.errstate(all="ignore"):
        result = oracle(**wide) if grad is None else oracle(samples.widen(grad), **wide)
    return [np.asarray(item) for item in (result if isinstance(result, tuple) else (result,))]


def assert_close(actual, wanted, tolerance):
    assert len(actual) == len(wanted)
    for position, (got, reference) in enumerate(zip(actual, wanted)):
        failure = samples.compare(got, reference, tolerance).failure
        assert failure is None, f"result {position}: {failure}"


def assert_matches_oracle(name, args, mode="arrays"):
    """Checks one call on the current backend, and its gradients."""
    spec, function = SPECS[name], samples.function_of(name)
    outputs = samples.run(function, args, mode)
    assert [each.dtype.name for each in outputs] == result_types(name, args)[: len(outputs)]
    assert_close(outputs, expected(name, args), spec.tolerance)
    if samples.has_gradient(spec, args):
        grad = samples.draw_grad(outputs[0])
        gradients = samples.run(function, args, mode, grad, spec.gradients)
        moved = samples.given(spec.gradients, args)
        assert [g.dtype for g in gradients] == [args[key].dtype for key in moved]
        assert_close(gradients, expected(name, args, grad), spec.tolerance)
    return outputs


def outputs_and_gradients(name, args):
    spec, function = SPECS[name], samples.function_of(name)
    found = samples.run(function, args, "arrays")
    if samples.has_gradient(spec, args):
        found += samples.run(function, args, "arrays", samples.draw_grad(found[0]), spec.gradients)
    return found


def assert_same_at_any_thread_count(name, args):
    """Compares bits, gradients included. Give it enough work for the kernel to use threads."""
    before, results = ms_ops.get_num_threads(), []
    try:
        for threads in (1, 2, 5):
            ms_ops.set_num_threads(threads)
            results.append([array.tobytes() for array in outputs_and_gradients(name, args)])
    finally:
        ms_ops.set_num_threads(before)
    assert results[0] == results[1] == results[2]


def run_python(*arguments, cwd, timeout=300, **variables):
    """Runs a new interpreter that imports the same ms_ops as this one."""
    path = os.pathsep.join([str(Path(ms_ops.__file__).parents[1]), str(ROOT)])
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": path, **variables},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
