"""The quick tier: every operator on every backend, in a few minutes from an empty cache.

Compiling takes most of the suite's time. So this tier keeps to one chip of the emulator, and to few
graphs and new processes. A test is in it if its id matches one of these, so a new operator's is.
"""

import re

_QUICK = [
    r"test_operators.py::test_sample\[\w+-(cpu|python)-arrays-",
    r"test_operators.py::test_sample\[\w+-(cpu|python|hybrid)-pynative-float32-",
    r"test_operators.py::test_sample\[\w+-emulator-ascend910b-(arrays|pynative)-float32-",
    r"test_operators.py::test_sample\[rotate-emulator-\w+-arrays-float32-",
    r"test_operators.py::test_oracle_gradient",
    r"test_second_derivatives.py::(?!.*(emulator|graph|dynamic\b))",
    r"test_dirty_inputs.py::(?!.*(emulator|hybrid|python))",
    r"ops/(?!test_thread_counts|.*(emulator|hybrid|python|graph|dynamic\b))",
    r"sparse/test_(layers|norm|against_torch).py::(?!.*(emulator|thread|tiles))",
    r"test_nn(_voxels)?.py::(?!.*(emulator|graph|o1))",
    r"test_graphs.py::test_survivors_.*-(graph|dynamic)\]",
    r"mindspore/test_mixed_precision.py::.*-cpu-pynative-(float32-O2|mixed-to_float32)\]",
    r"mindspore/test_mixed_precision.py::(?!.*-cpu-).*-pynative-\w+-O2\]",
    r"mindspore/test_mixed_precision.py::.*-cpu-graph-\w+-to_float16\]",
    r"mindspore/test_workarounds.py",
    r"cli/test_files.py",
    r"contract/test_probes.py::.*-(cpu|python)-(arrays|pynative)\]",
    r"contract/test_spec_errors.py",
    r"ascend/test_released.py::(?!.*ascend310p)",
    r"ascend/test_missing_kernels.py",
    r"test_(buffers|compatibility|native_entry).py",
]
_PATTERN = re.compile("|".join(f"tests/{each}" for each in _QUICK))


def is_quick(test_id):
    return _PATTERN.match(test_id) is not None
