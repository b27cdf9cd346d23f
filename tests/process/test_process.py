"""The life of a process that uses the operators. Each scenario starts a cold one."""

from pathlib import Path

import pytest

from tests.support import run_python


@pytest.mark.parametrize(
    "scenario",
    [
        "quiet_import",
        "cold_threads",
        "fork_and_spawn",
        "flat_memory",
        "flat_sparse_memory",
        "captured_functions",
        "errors_under_a_gradient",
    ],
)
def test_scenario_passes_and_exits_cleanly(scenario, tmp_path):
    done = run_python(Path(__file__).with_name(f"{scenario}.py"), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr
    assert scenario != "quiet_import" or done.stderr == ""
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_multi_scale_deformable_attn_trains_on_40000_queries_in_little_memory(dtype, tmp_path):
    """In float32 their samples are 312 MiB, the value 78, and a thread's copy of one map 5."""
    done = run_python(Path(__file__).with_name("attention_memory.py"), dtype, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) < 48


@pytest.mark.parametrize("threads", ["1", "16"])
def test_a_gathers_scratch_is_at_most_twice_its_tensors(threads, tmp_path):
    # The C library then returns freed blocks at once, so that each call's peak is its own.
    script, returning = Path(__file__).with_name("tile_memory.py"), "131072"
    done = run_python(script, threads, cwd=tmp_path, MALLOC_MMAP_THRESHOLD_=returning)
    assert done.returncode == 0, done.stderr
    ratios = list(map(float, done.stdout.split()))
    assert len(ratios) == 6
    assert 0.3 < max(ratios) <= 2
