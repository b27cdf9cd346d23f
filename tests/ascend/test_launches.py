"""What the `ascend` and `emulator` backends share, and `record_launches`."""

import multiprocessing
import re
from pathlib import Path

import mindspore as ms
import numpy as np
import pytest
from mindspore import Tensor

import ms_ops
from ms_ops import samples
from ms_ops.backends.npu import assembly, matmul
from ms_ops.backends.npu.plan import every_plan
from tests.ascend.support import sample_calls
from tests.support import on


def test_every_kernel_call_is_planned_onto_op_types_and_ends_in_its_outputs():
    used = set()
    plans = [(call, steps) for call in sample_calls() for steps in every_plan(call)]
    for call, steps in plans:
        tensors = list(zip(call.shapes, call.dtypes))
        for launch in steps.launches:
            used.add(launch.signature.kernel)
            tensors += zip(launch.out_shapes, launch.out_dtypes)
        results = [tensors[number] for number in steps.results]
        assert results == list(zip(call.out_shapes, call.out_dtypes))
    assert used == {*assembly.kernel_files(), matmul.KERNEL}


def test_assembly_keeps_each_line_where_it_was_and_one_entry_in_a_file():
    for name, text in assembly.flatten(assembly.folders()).items():
        if name.startswith("op_host") and name.endswith(".cpp"):
            assert text.startswith("// Generated")
            continue
        marker, *lines = text.splitlines()
        source = assembly.AICORE / re.fullmatch(r'#line 1 "aicore/(.+)"', marker)[1]
        original = source.read_text().splitlines()
        assert len(lines) == len(original)
        assert all(a in (b, "") or a.startswith("#include") for a, b in zip(lines, original))
        entries = re.findall(r"__global__ __aicore__ void (\w+)", text)
        assert entries == ([Path(name).stem] if name.endswith(".cpp") else [])


def test_no_source_asks_the_runtime_to_clear_an_output():
    """CANN would clear only as many bytes as the op type's first launch needed."""
    for name, text in assembly.flatten(assembly.folders()).items():
        assert not re.search("InitValue|SetNeedAtomic", text), name


@pytest.mark.parametrize("wrap", [lambda function: function, ms.jit], ids=["eager", "jit"])
def test_a_block_records_its_own_asynchronous_launches_only(wrap):
    @wrap
    def turn(image):
        return ms_ops.rotate(image, 90)

    image = Tensor(np.ones((700, 700), np.float32))
    with on("emulator-ascend910b"):
        turn(image)
        with ms_ops.record_launches() as launches:
            turn(image[:600])
    assert [(each.kernel, each.gm_bytes) for each in launches] == [("MsOpsRotate", 600 * 700 * 8)]


def record_in_worker(results):
    with ms_ops.record_launches() as launches:
        ms_ops.rotate(np.ones((8, 8), np.float32), 90)
    results.put([launch.kernel for launch in launches])


def test_recording_works_in_a_forked_worker():
    fork = multiprocessing.get_context("fork")
    results = fork.Queue()
    with on("emulator-ascend910b"):
        ms_ops.rotate(Tensor(np.ones((8, 8), np.float32)), 90).asnumpy()
        worker = fork.Process(target=record_in_worker, args=(results,), daemon=True)
        worker.start()
    assert results.get(timeout=60) == ["MsOpsRotate"]
    worker.join()


@pytest.mark.parametrize("mode", ["arrays", "pynative", "graph"])
def test_empty_outputs_take_no_launch(mode):
    args = {"features": np.ones((2, 3, 4), np.float16), "indices": np.ones((2, 0, 5), np.int32)}
    with on("emulator-ascend910b"), ms_ops.record_launches() as launches:
        (grouped,) = samples.run(ms_ops.group_points, args, mode)
    assert (grouped.shape, grouped.dtype, launches) == ((2, 3, 0, 5), np.float16, [])
