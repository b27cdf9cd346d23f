"""What the tests of the emulator share with those of the kernels."""

import os

import pytest

from ms_ops.emulator import EmulatorError, dialect


def _has_clang():
    try:
        dialect.find_clang()
    except EmulatorError:
        return False
    return True


# Where the variable is set, as in CI, a missing clang fails the tests instead.
needs_clang = pytest.mark.skipif(
    not _has_clang() and os.environ.get("MS_OPS_TEST_DIALECT") != "1",
    reason="check_dialect needs clang, which is not installed",
)
