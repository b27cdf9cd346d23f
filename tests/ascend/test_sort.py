"""The sort of aicore/common by itself, against NumPy's stable one."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ms_ops
from ms_ops.backends.npu import assembly
from ms_ops.emulator import Project
from ms_ops.schema import Input, OpSpec, Output, Signature
from tests.ascend.support import assert_no_cliff

LONGEST_STEP = 8064
INTEGER_KEYS = 0x7F000000
LARGEST, SMALLEST = np.finfo("f4").max, np.finfo("f4").tiny
LAYOUTS = {
    "random": lambda rng, n: rng.normal(size=n),
    "tied": lambda rng, n: rng.choice([-np.inf, -LARGEST, -SMALLEST, 0, 1, LARGEST, np.inf], n),
    "rising": lambda rng, n: np.arange(n) // 3,
    "falling": lambda rng, n: -1 - np.arange(n) // 3,
    "like_the_padding": lambda rng, n: np.full(n, -np.inf),
}


def describe(ranks, longest_step, integers):
    row, sorted_row = Input("B N", ("int32",)), Output("B N", "int32")
    return Signature(
        "sort_probe",
        {"keys": row, "indices": row},
        {"sorted": sorted_row, "order": sorted_row},
        {"longest_step": longest_step, "integers": integers},
    )


@pytest.fixture(scope="module")
def sort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sort_probe")
    spec = OpSpec("sort_probe", ("keys", "indices"), describe, forms=[((2, 2), 128, 0)])
    assembly.write(assembly.flatten([Path(__file__).parent / "sort_probe"], [spec]), folder)
    project = Project(folder)

    def run(keys, indices=None, step=LONGEST_STEP, soc="ascend910b"):
        indices = np.indices(keys.shape)[1] if indices is None else indices
        arrays = [keys.view(np.int32), indices.astype(np.int32)]
        attrs = [step, int(keys.dtype == np.int32)]
        found, order = project.run("MsOpsSortProbe", arrays, attrs, soc=soc)
        return found.view(keys.dtype), order

    return run


def assert_sorts(sort, count, **options):
    rng = np.random.default_rng(count)
    keys = np.float32([layout(rng, count) for layout in LAYOUTS.values()])
    found, order = sort(keys, **options)
    assert_array_equal(order, np.argsort(-keys, kind="stable"))
    assert_array_equal(found, np.take_along_axis(keys, order, 1))


@pytest.mark.parametrize("soc", ["ascend910b", "ascend950"])
@pytest.mark.parametrize("count", [1, 31, 32, 33, 65, 97, 128, 129, 545, 2049, 8064, 8065])
def test_lengths_around_each_round_of_merges(sort, count, soc):
    assert_sorts(sort, count, soc=soc)


@pytest.mark.parametrize("count", [129, 256, 257, 512, 513, 641, 2048, 2049, 8200])
def test_lengths_around_each_pass_through_the_workspace(sort, count):
    assert_sorts(sort, count, step=128)


def test_hundreds_of_thousands(sort):
    assert_sorts(sort, 300_001)


def test_a_core_sorts_row_after_row(sort):
    keys = np.random.default_rng(0).integers(50, size=(90, 600), dtype=np.int32)
    for step in (128, 640):
        assert_array_equal(sort(keys, step=step)[1], np.argsort(keys, kind="stable"))


def test_integers_that_float32_would_round_stay_apart(sort):
    rng = np.random.default_rng(0)
    starts = rng.choice([0, 2**24, 2**30, INTEGER_KEYS - 4], (1, 9000))
    keys = np.int32(starts + rng.integers(4, size=starts.shape))
    found, order = sort(keys)
    assert_array_equal(found, np.sort(keys))
    assert_array_equal(order, np.argsort(keys, kind="stable"))


def test_wider_integers_are_sorted_a_digit_at_a_time(sort):
    high, low = np.random.default_rng(0).integers(2**30 - 20, 2**30, (2, 1, 3000), np.int32)
    order = sort(low)[1]
    order = sort(np.take_along_axis(high, order, 1), order)[1]
    assert_array_equal(order, np.argsort(np.int64(high) << 30 | low, kind="stable"))


def test_leaving_ub_is_no_cliff(sort):
    counts = [1000, 4000, 8064, 8065, 32_256, 32_257, 200_000]
    with ms_ops.record_launches() as launches:
        for count in counts:
            sort(np.random.default_rng(0).normal(size=(1, count)).astype("f4"))
    assert_no_cliff([launch.cycles for launch in launches], counts)
