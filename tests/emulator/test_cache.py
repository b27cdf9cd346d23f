"""The cache mends what a power cut can leave, and names the way out when it cannot be written."""

import shutil
from pathlib import Path

import pytest

from ms_ops.emulator import EmulatorError, compiler, runtime
from tests.support import run_python

DAMAGE = {
    "empty": lambda content: b"",
    "cut_short": lambda content: content[: len(content) // 2],
    "zeroed": lambda content: bytes(len(content)),
}
every_damage = pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)

ROTATE = """
import numpy as np, ms_ops
with ms_ops.use_backend("emulator"):
    print(ms_ops.rotate(np.float32([[1, 2], [3, 4]]), 90).tolist())
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    runtime.library()  # The other tests share it, so it must not land in this test's cache.
    monkeypatch.setenv("MS_OPS_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def build(name):
    return compiler.build(compiler.cache_root() / name, "int seven = 7;", [], cwd=Path())


@every_damage
@pytest.mark.parametrize("name", ["seven.o", "seven.so"])
def test_a_damaged_file_is_compiled_again(name, damage):
    whole = build(name).read_bytes()
    build(name).write_bytes(damage(whole))
    assert build(name).read_bytes() == whole


@every_damage
def test_damaged_sources_are_written_again(damage):
    files = {"op_host/a.cpp": "int a;\n", "op_kernel/b.cpp": "int b;\n", "op_kernel/c.h": "int c;"}
    folder = compiler.store_sources(files)
    (folder / "op_host/a.cpp").write_bytes(damage(b"int a;\n"))
    (folder / "op_kernel/c.h").unlink()
    assert compiler.store_sources(files) == folder
    assert {str(p.relative_to(folder)): p.read_text() for p in folder.glob("*/*")} == files


def test_whole_files_are_used_without_writing(cache):
    def use():
        build("seven.so")
        compiler.store_sources({"op_host/a.cpp": "int a;\n"})
        return {path: path.stat().st_mtime_ns for path in cache.rglob("*")}

    assert use() == use()


def test_an_operator_runs_after_all_of_its_files_were_cut_short(cache):
    # A copy of the runtime saves compiling it, which takes longer than all the rest.
    folder = compiler.cache_root() / runtime.folder().name
    folder.mkdir(parents=True)
    copied = runtime.folder().glob(f"{runtime.library_path().name}*")
    spared = {Path(shutil.copy(path, folder)) for path in copied}
    assert run_python("-c", ROTATE, cwd=cache).stdout == "[[3.0, 1.0], [4.0, 2.0]]\n"
    files = {path for path in cache.rglob("*.*") if path.is_file()} - spared
    assert {".so", ".o", ".cpp", ".h"} <= {path.suffix for path in files}
    for path in files:
        path.write_bytes(DAMAGE["cut_short"](path.read_bytes()))
    done = run_python("-c", ROTATE, cwd=cache)
    assert done.stdout == "[[3.0, 1.0], [4.0, 2.0]]\n", done.stderr


@pytest.mark.parametrize(
    "use", [lambda: build("seven.so"), lambda: compiler.store_sources({"op_host/a.cpp": "int a;"})]
)
def test_an_unwritable_cache_names_the_variable(cache, use):
    cache.write_text("Not even root can make a folder beneath a file.")
    with pytest.raises(
        EmulatorError, match=f"cannot write to its cache .*{cache}.*MS_OPS_CACHE_DIR"
    ):
        use()
