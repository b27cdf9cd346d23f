"""Builds the native libraries and packages them with the Ascend sources.

`MS_OPS_NO_NATIVE=1` builds none. `CXX` and `CXXFLAGS` choose the compiler and add flags.
`MS_OPS_BUILD_ISAS` narrows the instruction sets, to shorten a developer's build.
"""

from __future__ import annotations

import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import tempfile
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path

from setuptools import Extension, find_packages, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

(VERSION,) = re.findall(r'__version__ = "(.*)"', Path("ms_ops/__init__.py").read_text("utf-8"))
CSRC = Path("ms_ops/csrc")
COMPILER = shlex.split(os.environ.get("CXX") or "c++")
FLAGS = [
    *("-std=c++17", "-O3", "-fPIC", "-pthread", "-fvisibility=hidden", "-Wall", "-Wextra"),
    # One rounding can change every later pick, so the compiler may not fuse operations.
    *("-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", f"-I{CSRC}"),
]
AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
# csrc/binding/library.cpp picks among these at load.
INSTRUCTION_SETS: dict[str, dict[str, list[str]]] = {
    "x86_64": {"baseline": [], "avx2": AVX2, "avx512": AVX512},
    "aarch64": {"neon": []},
}


def compiler_works() -> bool:
    """Whether it builds a trivial C++17 library. If it does, any later error is ours, and fatal."""
    probe = "#include <string_view>\nint probe() { return std::string_view().size(); }"
    if shutil.which(COMPILER[0]) is None:
        return False
    with tempfile.TemporaryDirectory() as folder:
        command = [*COMPILER, "-std=c++17", "-fPIC", "-shared", "-xc++", "-", "-o", f"{folder}/a"]
        return subprocess.run(command, input=probe.encode(), capture_output=True).returncode == 0


def libraries() -> list[Extension]:
    if os.environ.get("MS_OPS_NO_NATIVE", "0") not in ("", "0") or not compiler_works():
        return []

    def library(name: str, folder: str, flags: list[str]) -> Extension:
        sources = sorted(map(str, (CSRC / folder).rglob("*.cpp")))
        return Extension(f"ms_ops.lib.{name}", sources, extra_compile_args=flags)

    builds = INSTRUCTION_SETS.get(platform.machine(), {"baseline": []})
    wanted = os.environ.get("MS_OPS_BUILD_ISAS", "").split() or builds
    return [
        library("libms_ops", "binding", ["-D_GLIBCXX_USE_CXX11_ABI=0"]),
        *(library(f"libms_ops_cpu_{isa}", "cpu", builds[isa]) for isa in wanted),
    ]


class BuildLibraries(build_ext):
    """Plain shared libraries, not Python modules, compiled in parallel and only where stale."""

    def get_ext_filename(self, fullname: str) -> str:
        return os.path.join(*fullname.split(".")) + ".so"

    def build_extensions(self) -> None:
        extra = shlex.split(os.environ.get("CXXFLAGS", ""))
        commands = [[*COMPILER, *FLAGS, *ext.extra_compile_args, *extra] for ext in self.extensions]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            compiling = [
                [pool.submit(self.compile_object, command, source) for source in ext.sources]
                for ext, command in zip(self.extensions, commands)
            ]
            wait(sum(compiling, []), return_when=FIRST_EXCEPTION)
            pool.shutdown(cancel_futures=True)
        for ext, command, futures in zip(self.extensions, commands, compiling):
            target = Path(self.get_ext_fullpath(ext.name))
            target.parent.mkdir(parents=True, exist_ok=True)
            objects = [future.result() for future in futures]
            # MindSpore unloads a library after each inference, and ours own threads.
            link = ["-shared", "-Wl,-z,nodelete", "-ldl", "-o", str(target)]
            subprocess.run([*command, *objects, *link], check=True)

    def compile_object(self, command: list[str], source: str) -> str:
        folder = Path(self.build_temp, hashlib.sha256(repr(command).encode()).hexdigest()[:12])
        target = (folder / source).with_suffix(".o")
        rule = target.with_suffix(".d")
        if target.exists() and rule.exists():
            inputs = [Path(word) for word in rule.read_text().split()[1:] if word != "\\"]
            if all(p.exists() and p.stat().st_mtime <= target.stat().st_mtime for p in inputs):
                return str(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run([*command, "-MMD", "-c", source, "-o", str(target)], check=True)
        return str(target)


class BuildPackage(build_py):
    """Also copies `aicore/` into the package, for the emulator to compile."""

    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            target = Path(self.build_lib, "ms_ops", "aicore")
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree("aicore", target)


class PlatformWheel(bdist_wheel):
    """The libraries depend on the platform but not on the Python version."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    name="ms_ops",
    version=VERSION,
    description="3D-perception operators for MindSpore, on the CPU and in Ascend C",
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license_expression="MIT",
    packages=find_packages(include=["ms_ops*"]),
    package_data={"ms_ops": ["py.typed", "csrc/launch.h", "csrc/emulator/**/*"]},
    include_package_data=False,
    python_requires=">=3.10,<3.13",
    # Parts of MindSpore are built for NumPy 1, and its hybrid compiler imports `decorator`.
    install_requires=["mindspore>=2.9,<2.11", "numpy<2", "decorator"],
    extras_require={
        "docs": ["pdoc"],
        "io": ["charset-normalizer", "laspy[lazrs]", "pypcd4", "trimesh"],
        "plot": ["matplotlib"],
        "test": ["pytest", "pytest-xdist", "hypothesis", "shapely"],
    },
    ext_modules=libraries(),
    cmdclass={"build_ext": BuildLibraries, "build_py": BuildPackage, "bdist_wheel": PlatformWheel},
)
