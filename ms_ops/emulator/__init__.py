"""Runs Ascend C operators on the CPU, unchanged and under the device's rules.

This is an emulator: a pass says that a kernel keeps the rules that it knows, not that the kernel
has run on an NPU. It needs NumPy and a C++17 compiler, and not MindSpore.
"""

from ms_ops.emulator.errors import EmulatorError
from ms_ops.emulator.project import Project
from ms_ops.emulator.records import record_launches

__all__ = ["EmulatorError", "Project", "record_launches"]
