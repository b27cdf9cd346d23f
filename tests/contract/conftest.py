import os
import shlex
import subprocess
from pathlib import Path

import pytest

from ms_ops import selection
from ms_ops.backends import aot, cpu
from ms_ops.backends.hybrid import _kernels
from ms_ops.backends.npu import assembly
from ms_ops.specs import SPECS
from tests.contract import hybrid
from tests.contract.specs import PROBES
from tests.support import ROOT

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def probe_library(tmp_path_factory):
    csrc, library = ROOT / "ms_ops" / "csrc", tmp_path_factory.mktemp("probes") / "probes.so"
    sources = [csrc / "cpu" / f"{name}.cpp" for name in ("kernel", "parallel", "cpu_count")]
    flags = ["-std=c++17", "-fPIC", "-shared", "-pthread", "-fvisibility=hidden", f"-I{csrc}"]
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    sources.append(HERE / "kernels.cpp")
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
    kernels = {**assembly.kernel_files(), **assembly.entries(HERE.glob("aicore/*.cpp"))}
    monkeypatch.setattr(assembly, "kernel_files", lambda: kernels)
