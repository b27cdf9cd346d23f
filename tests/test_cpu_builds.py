"""Every build of the CPU kernels, with poisoned outputs between guard bytes."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest

import ms_ops
from ms_ops import samples, selection
from ms_ops.backends import aot, cpu
from ms_ops.backends.base import counted_rows, empty_outputs
from ms_ops.schema import FLOATS
from ms_ops.specs import SPECS
from tests.support import ROOT, assert_matches_oracle, run_python

BUILDS = (
    ["baseline", "avx2", "avx512"] if platform.machine() == "x86_64" else cpu.instruction_sets()
)
GUARD_BYTES = 256


class GuardedBackend(cpu.CpuBackend):
    """Fails where a kernel writes outside an output, or leaves a byte of a counted row unset."""

    def __init__(self, isa):
        super().__init__()
        self.library = cpu.library_path(isa)

    def run(self, call, arrays):
        first, second = (self.run_on_poison(call, arrays, poison) for poison in (0xFF, 0x55))
        for one, other in zip(counted_rows(call, first), counted_rows(call, second)):
            assert one.tobytes() == other.tobytes()
        return first

    def run_on_poison(self, call, arrays, poison):
        outputs, guards = [], []
        for like in empty_outputs(call):
            # One element off, so that no store may count on a vector's alignment.
            start = GUARD_BYTES + like.itemsize
            memory = np.full(start + like.nbytes + GUARD_BYTES, poison, np.uint8)
            outputs.append(memory[start:-GUARD_BYTES].view(like.dtype).reshape(like.shape))
            guards += [memory[:start], memory[-GUARD_BYTES:]]
        aot.launch(self.library, call, arrays, outputs)
        assert all((guard == poison).all() for guard in guards)
        return outputs


def skip_unless_runnable(isa):
    if isa not in cpu.instruction_sets():
        pytest.skip(f"this processor cannot run {isa}")


@pytest.mark.parametrize("name", SPECS)
@pytest.mark.parametrize("isa", BUILDS)
def test_samples_fill_their_outputs_and_nothing_else(isa, name):
    skip_unless_runnable(isa)
    with selection.using(GuardedBackend(isa)):
        for sample in SPECS[name].samples:
            for dtype in FLOATS:
                assert_matches_oracle(name, samples.draw(sample, dtype))


@pytest.mark.parametrize("isa", [isa for isa in BUILDS if isa != cpu.instruction_set()])
def test_the_larger_cases_pass_on_the_builds_not_in_use(isa):
    skip_unless_runnable(isa)
    only_cpu = "not (emulator or hybrid or python or graph or -dynamic- or torch)"
    done = run_python(
        "-m", "pytest", "-qx", "tests/ops", "-k", only_cpu, cwd=ROOT, MS_OPS_CPU_ISA=isa
    )
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("isa", BUILDS)
def test_float16_rounds_and_widens_as_numpy_does(isa):
    skip_unless_runnable(isa)
    every = np.arange(2**16, dtype=np.uint16).view(np.float16).reshape(1, 1, -1)
    finite = every[..., np.isfinite(every[0, 0])]
    indices = np.repeat(np.arange(finite.size), 3).reshape(1, -1, 3)
    for scale in (1.0, 0.5, 1.0009765625 * 1.5, 1e-3):
        weight = np.zeros(indices.shape, np.float32) + np.float32([scale, 0, 0])
        with selection.using(GuardedBackend(isa)):
            scaled = ms_ops.three_interpolate(finite, indices, weight)
        np.testing.assert_array_equal(
            scaled, samples.cast(finite.astype(np.float32) * np.float32(scale), "float16")
        )


def default_threads(cpus, **variables):
    code = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).ms_ops_get_num_threads())"
    return int(
        subprocess.check_output(
            [sys.executable, "-c", code, cpu.library_path(cpu.instruction_set())],
            env={**os.environ, **variables},
            preexec_fn=lambda: os.sched_setaffinity(0, cpus),
        )
    )


def test_the_default_thread_count_is_a_share_of_the_allowed_cpus():
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if default_threads(cpus) < 2:
        pytest.skip("needs two CPUs")
    assert default_threads(cpus[:1]) == 1
    assert default_threads(cpus, MS_WORKER_NUM="2", MS_SCHED_HOST="127.0.0.1") == 1
    assert default_threads(cpus, MS_WORKER_NUM="1", MS_SCHED_HOST="127.0.0.1") == 2
