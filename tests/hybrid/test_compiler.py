"""What surrounds a compilation: no litter, no noise, and a way on where it cannot work."""

import os
import shutil

import numpy as np
import pytest
from mindspore import Tensor
from mindspore.ops import kernel

import ms_ops
from ms_ops import selection
from ms_ops.backends.hybrid import _compiler
from ms_ops.backends.hybrid._dsl import output_tensor
from ms_ops.backends.hybrid._lowering import Layout, lower
from ms_ops.specs import SPECS
from tests.support import on, run_python

SCRIPT = """
import os
import numpy as np
from mindspore import Tensor
import ms_ops
from ms_ops import selection

before = os.getcwd(), dict(os.environ)
image = np.arange(35, dtype=np.float32).reshape(5, 7)
assert (ms_ops.rotate(Tensor(image), 90).asnumpy() == np.rot90(image, -1)).all()
assert (os.getcwd(), dict(os.environ)) == before and not os.listdir()
maps = open("/proc/self/maps").read()
assert "libms_ops" not in maps
print("ms_ops-hybrid-" in maps, selection.named_backend("hybrid").why_interpreting())
"""

needs_compiler = pytest.mark.skipif(
    _compiler.why_not_compiling() is not None, reason=str(_compiler.why_not_compiling())
)


def run_script(tmp_path, **variables):
    work, temporary = tmp_path / "work", tmp_path / "temporary"
    work.mkdir()
    temporary.mkdir()
    done = run_python(
        "-c", SCRIPT, cwd=work, MS_OPS_BACKEND="hybrid", TMPDIR=str(temporary), **variables
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert [*work.iterdir(), *temporary.iterdir()] == []
    return done.stdout


@needs_compiler
def test_compiling_prints_nothing_and_leaves_nothing(tmp_path):
    assert run_script(tmp_path) == "True None\n"


@needs_compiler
def test_without_a_cxx_compiler_it_interprets(tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("cat", "grep", "sed"):  # MindSpore reads the clock rate with these.
        (tools / name).symlink_to(shutil.which(name))
    printed = run_script(tmp_path, PATH=str(tools))
    assert printed == "False MindSpore's compiler links with g++, which is not on PATH\n"


@needs_compiler
def test_a_failed_compilation_warns_and_interprets(tmp_path, monkeypatch):
    broken = tmp_path / "g++"
    broken.write_text("#!/bin/sh\nexit 1\n")
    broken.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(_compiler, "_worker", _compiler._Worker())
    monkeypatch.setattr(_compiler, "_library", _compiler._library.__wrapped__)
    image = np.arange(6, dtype=np.int32).reshape(2, 3)
    with on("hybrid"), pytest.warns(RuntimeWarning, match="interprets from now on.*Compilation"):
        turned = ms_ops.rotate(Tensor(image), 90).asnumpy()
    np.testing.assert_array_equal(turned, np.rot90(image, -1))
    assert selection.named_backend("hybrid").interprets(SPECS["rotate"])


@kernel
def swaps(values):
    result = output_tensor((1,), "float64")
    first, second = values[0], values[1]
    first, second = second, first
    result[0] = first - second
    return result


@kernel
def has_an_inexact_literal(values):
    result = output_tensor((1,), "float64")
    result[0] = values[0] * 0.1
    return result


@kernel
def prints(values):
    result = output_tensor((1,), "float64")
    print(values[0])
    return result


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (swaps, "assigns one by one"),
        (has_an_inexact_literal, "would round 0.1"),
        (prints, "cannot say 'print.*use backend 'python'"),
    ],
)
def test_what_would_compile_to_another_meaning_is_refused(function, message):
    with pytest.raises(SyntaxError, match=message):
        lower(function, [Layout((2,), "float64")])
