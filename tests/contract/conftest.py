import os
import shlex
import subprocess
from pathlib import Path

import pytest

from ms_ops import selection
from ms_ops.backends import aot, cpu, emulator
from ms_ops.backends.hybrid import _kernels
from ms_ops.backends.npu import backend as npu
from ms_ops.specs import SPECS
from tests.contract import hybrid
from tests.contract.specs import PROBES
from tests.support import ROOT


@pytest.fixture(scope="session")
def probe_library(tmp_path_factory):
    csrc, library = ROOT / "ms_ops" / "csrc", tmp_path_factory.mktemp("probes") / "probes.so"
    sources = [csrc / "cpu" / f"{name}.cpp" for name in ("kernel", "parallel", "cpu_count")]
    flags = ["-std=c++17", "-fPIC", "-shared", "-pthread", "-fvisibility=hidden", f"-I{csrc}"]
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    sources.append(Path(__file__).with_name("kernels.cpp"))
    subprocess.run([*compiler, *flags, *sources, "-o", library], check=True)
    return str(library)


@pytest.fixture
def probes(probe_library, monkeypatch):
    """Puts the probes' specs and kernels where each backend looks for an operator's."""
    for name, spec in PROBES.items():
        monkeypatch.setitem(SPECS, name, spec)
    monkeypatch.setattr(_kernels, "_MODULES", [hybrid])
    monkeypatch.setattr(selection.named_backend("cpu"), "library", probe_library)
    monkeypatch.setattr(
        cpu.CpuBackend, "bind", lambda self, call, bprop: aot.primitive(call, bprop, probe_library)
    )
    # The CPU kernels stand in for Ascend C ones here, so only the launches' wiring is tested.
    monkeypatch.setattr(npu, "_has_kernels", lambda signature: True)
    monkeypatch.setattr(emulator, "_by_op_type", lambda launch: launch)
    monkeypatch.setattr(emulator.EmulatorBackend, "_library", lambda self, launch: probe_library)
