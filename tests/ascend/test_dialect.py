"""Every kernel of aicore/ keeps to the C++ that the device compiler takes, on each of its chips."""

import pytest

from ms_ops.backends import emulator
from ms_ops.backends.npu.assembly import kernel_files, op_type
from tests.ascend.support import chips_with
from tests.emulator.support import needs_clang


# One test takes all chips, since those that a kernel does not tell apart share a result.
@needs_clang
@pytest.mark.parametrize("kernel", kernel_files())
def test_kernel_is_in_the_device_dialect(kernel):
    for soc in chips_with(kernel):
        emulator.project(kernel).check_dialect(op_type(kernel), soc=soc)
