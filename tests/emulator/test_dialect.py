"""`check_dialect`: each rule has a kernel that breaks it and a twin that does not."""

import re

import numpy as np
import pytest

from ms_ops.emulator import EmulatorError, Project
from tests.emulator.support import needs_clang

HOST = """
#include "register/op_def_registry.h"
namespace ops {
struct Probe : OpDef {
  explicit Probe(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_FLOAT, ge::DT_UINT32}).Format({ge::FORMAT_ND, ge::FORMAT_ND});
    Output("y").DataType({ge::DT_FLOAT, ge::DT_UINT32}).Format({ge::FORMAT_ND, ge::FORMAT_ND});
    AICore().SetTiling([](gert::TilingContext* context) { return context->SetBlockDim(1); });
    AICore().AddConfig("ascend910b");
  }
};
OP_ADD(Probe);
}
"""

KERNEL = """#include "kernel_operator.h"
using namespace AscendC;
HELPERS
extern "C" __global__ __aicore__ void probe(GM_ADDR x, GM_ADDR y, GM_ADDR, GM_ADDR) {
  GlobalTensor<float> gm;
  gm.SetGlobalBuffer((__gm__ float*)y);
  int32_t i = GetBlockIdx();
  uint32_t u = i;
  float f = i;
  BODY
  gm.SetValue(0, f);
}
"""

# Words of the message, helpers, and statements. `«a|b»` is `a` in the faulty kernel, and `b` in its
# twin. The fault is on the line of the first of those, or on the one that ends with `// !`.
CASES = {
    "helper": (
        "Twice is device code, but lacks __aicore__",
        "«|__aicore__» inline float Twice(float a) { return a + a; }",
        "f = Twice(f);",
    ),
    "constexpr_helper_at_run_time": (
        "Next is device code, but lacks __aicore__",
        "«|__aicore__» constexpr int Next(int a) { return a + 1; }",
        "f = Next(i);",
    ),
    "constructor_of_a_member": (
        "Part is device code, but lacks __aicore__",
        "struct Part { «|__aicore__» Part(); float a; };\n"
        "«|__aicore__» Part::Part() : a(1) {}  // !\n"
        "struct Whole { Part part; };",
        "f = Whole().part.a;",
    ),
    "uncalled_helper_that_uses_the_api": (
        "Fence is device code, but lacks __aicore__",
        "«|__aicore__» inline void Fence() { PipeBarrier<PIPE_V>(); }",
        "",
    ),
    "gm_argument": ("lacks __gm__", "", "gm.SetGlobalBuffer((«|__gm__» float*)x);"),
    "gm_variable": ("lacks __gm__", "", "«|__gm__» uint8_t* bytes = x;"),
    "gm_reinterpreted": ("lacks __gm__", "", "auto* p = reinterpret_cast<«|__gm__» float*>(x);"),
    "gm_dropped_and_restored": (
        "lacks __gm__",
        "",
        "auto* p = («|__gm__» float*)x; gm.SetGlobalBuffer((__gm__ float*)p);",
    ),
    "gm_parameter": (
        "lacks __gm__",
        "__aicore__ inline void Use(«uint8_t*|GM_ADDR» address) {}",
        "Use(x);  // !",
    ),
    "stl_container": (
        "no STL",
        "#include <array>",
        "«std::array<float, 2> pair|float pair[2]» = {f, f}; f = pair[i];",
    ),
    "stl_algorithm": ("no STL", "#include <algorithm>", "f = «std::max|max»(f, 1.0f);"),
    "stl_math": ("no STL", "#include <cmath>", "f = «std::|»sqrt(f);"),
    "c_library": ("floorf is a library's", "#include <math.h>", "f = «floorf|int32_t»(f);"),
    "new": ("no heap", "", "«float* pair = new float[2]|float pair[2]»; pair[0] = f;"),
    "placement_new": ("no heap", "#include <new>", "«new (&f) float(1)|f = 1»;"),
    "malloc": ("no heap", "#include <stdlib.h>", "«void* bytes = malloc(8)|uint8_t bytes[8]»;"),
    "virtual": (
        "no virtual functions",
        "struct Shape { __aicore__ «virtual|» float Area() { return 1; } };",
        "Shape shape; f = shape.Area();",
    ),
    "double_variable": ("no double", "", "«double|float» wide = i; f = wide;"),
    "double_unused": (
        "no double",
        "__aicore__ inline void Idle() { «double|float» unused; }",
        "",
    ),
    "double_constant": ("no double", "", "f = static_cast<«double|float»>(1) / 3;"),
    "double_literal": ("no double", "", "f = i * «0.5|0.5f»;"),
    "double_in_a_template": (
        "no double",
        "template <typename T> __aicore__ float Third(float a) { return T(a) / 3; }  // !",
        "f = Third<«double|float»>(f);",
    ),
    "unsigned_to_float": ("unsigned", "", "f = static_cast<float>(«u|int32_t(u)»);"),
    "float_to_unsigned": ("unsigned", "", "u = (uint32_t)«f|(int32_t)f»;"),
    "unsigned_implicit": ("unsigned", "", "f /= «u|i»;"),
    "unsigned_compound": ("unsigned", "", "«u|i» *= f;"),
    "unsigned_to_half": ("unsigned", "", "half small = «u|i»;"),
    "unsigned_constant": ("unsigned", "", "half four = static_cast<half>(«sizeof(f)|4»);"),
    "unsigned_in_a_dead_branch": (
        "unsigned",
        "template <typename T> __aicore__ T Bits(float a) {\n"
        "  if «|constexpr» (IsSameType<T, int32_t>::value)\n"
        "    return T(a);  // !\n"
        "  return 0;\n"
        "}",
        "u = Bits<uint32_t>(f);",
    ),
    "bool_to_float": ("unsigned or bool", "", "f = «(float)|(float)(int32_t)»(f > 0);"),
    "unsigned_in_a_template": (
        "unsigned",
        "template <typename T> __aicore__ float Real(T a) { return a; }  // !",
        "f = Real(i) + Real(«u|int64_t(u)»);",
    ),
    "unsigned_through_the_api": ("unsigned", "", "LocalTensor<float>().SetValue(0, «u|i»);"),
    "recursion": (
        "no recursion: Sum -> Sum",
        "__aicore__ int Sum(int n) { return n ? «n + Sum(n - 1)|n * (n + 1) / 2» : 0; }",
        "f = Sum(i);",
    ),
    "mutual_recursion": (
        "no recursion: Even -> Odd -> Even",
        "__aicore__ inline bool Even(int n);\n"
        "__aicore__ inline bool Odd(int n) { return n && «Even(n - 1)|n % 2»; }\n"
        "__aicore__ inline bool Even(int n) { return !n || Odd(n - 1); }",
        "f = Even(i);",
    ),
}

LEGAL_HELPERS = """
#include <math.h>
#include <limits>
#include <type_traits>
#ifdef __CCE_KT_TEST__
#include <vector>
__aicore__ inline void OnlyInTheDebugger() { std::vector<double> values(3); }
#endif
// Words in a comment: virtual, double, new.
constexpr int Factorial(int n) { return n ? n * Factorial(n - 1) : 1; }
constexpr uint32_t kSix = Factorial(3);
constexpr float kRealSix = static_cast<float>(kSix);
template <int n> __aicore__ int Unrolled(int a) {
  if constexpr (n == 0) return a; else return Unrolled<n - 1>(a) + 1;
}
template <typename T> __aicore__ float Real(T a) {
  static_assert(!std::is_same<T, double>::value, "not virtual");
  if constexpr (std::is_unsigned_v<T>) return int64_t(a); else return a;
}
struct Base { __aicore__ explicit Base(int a) : a(a) {} int a; };
struct Derived : Base { using Base::Base; };
struct Holder { Holder() = default; Holder(const Holder&) = delete; TPipe pipe; int doubled = 2; };
__aicore__ inline int Overloaded(int a) { return a; }
__aicore__ inline int Overloaded(int a, int b) { return Overloaded(a) + b; }
"""
LEGAL_BODY = """
  Holder holder;
  const auto plain = [&](float a) { return a * kSix; };
  const auto marked = [](auto a) __aicore__ { return a; };
  f = plain(0.5) + marked(f) + Real(u) + Unrolled<3>(i) + Derived(i).a + Overloaded(i, i) + (f > 0);
  half small[] = {half(0.1), half(-2.0), 1u, half(int32_t(kSix)), i};
  f = min(f, std::numeric_limits<float>::max()) + sqrt(abs(f)) + *reinterpret_cast<float*>(&u);
  LocalTensor<float>().SetValue(0, 1.0);
  f = static_cast<float>(M_PI);
  gm.SetGlobalBuffer(gm.GetPhyAddr(1));
  gm.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(GetUserWorkspace(x)));
  AscendC::printf("a virtual double: %f", f);
"""
HOST_LAUNCH = """
#ifndef __CCE_KT_TEST__
void probe_do(uint32_t cores, void* stream, uint8_t* x, uint8_t* y) {
  double* on_the_host = new double(cores);
  probe<<<cores, nullptr, stream>>>(x, y,
                                    nullptr, nullptr);
}
#endif
"""


def kernel(helpers="", body=""):
    return KERNEL.replace("HELPERS", helpers).replace("BODY", body)


def project_of(folder, text, **headers):
    files = {"op_host/probe.cpp": HOST, "op_kernel/probe.cpp": text}
    files |= {f"op_kernel/{name}.h": header for name, header in headers.items()}
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8")
    return Project(folder)


def refusal(project, **options):
    with pytest.raises(EmulatorError) as caught:
        project.check_dialect("Probe", **options)
    return str(caught.value)


def line_with(mark, text):
    return text[: text.index(mark)].count("\n") + 1


@needs_clang
@pytest.mark.parametrize("name", CASES)
def test_fault_is_reported_and_its_twin_passes(tmp_path, name):
    words, helpers, body = CASES[name]
    text = kernel(helpers, body)
    line = line_with("// !" if "// !" in text else "«", text)
    faulty, twin = (re.sub(r"«(.*?)\|(.*?)»", side, text) for side in (r"\1", r"\2"))
    assert re.fullmatch(
        rf"Probe for ascend910b, op_kernel/probe.cpp:{line}: .*{re.escape(words)}.* \[dialect\]",
        refusal(project_of(tmp_path, faulty)),
    )
    project_of(tmp_path, twin).check_dialect("Probe")


@needs_clang
def test_what_only_looks_like_a_fault_passes(tmp_path):
    project_of(tmp_path, kernel(LEGAL_HELPERS, LEGAL_BODY) + HOST_LAUNCH).check_dialect("Probe")


@needs_clang
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("GM_ADDR x", "uint8_t* x", ":4: a pointer to GM lacks __gm__"),
        ("__aicore__", "", ":4: probe is device code, but lacks __aicore__"),
        ("void probe", "void other", 'no extern "C" entry named probe'),
        ("float f = i", "float f = j", ":9: use of undeclared identifier 'j'"),
        ("kernel_operator.h", "absent.h", ":1: 'absent.h' file not found"),
    ],
)
def test_bad_entry(tmp_path, old, new, words):
    assert words in refusal(project_of(tmp_path, kernel().replace(old, new)))


@needs_clang
def test_every_fault_is_listed_with_its_own_file(tmp_path):
    header = "\ninline float Half(float a) { return a / 2; }\n"
    text = kernel('#include "mitté.h"', "f = Half(u);")
    lines = refusal(project_of(tmp_path / "a b", text, mitté=header)).split("\n")
    places = [line.split(": ")[0].removeprefix("Probe for ascend910b, ") for line in lines]
    assert places == ["op_kernel/mitté.h:2", "op_kernel/probe.cpp:10"]


@needs_clang
def test_each_chip_has_its_own_branches_checked(tmp_path):
    project = project_of(tmp_path, kernel(body="\n#if __CCE_AICORE__ == 200\nf = u;\n#endif"))
    project.check_dialect("Probe", soc="ascend910b")
    assert "Probe for ascend310p, op_kernel/probe.cpp:12" in refusal(project, soc="ascend310p")


@needs_clang
def test_each_column_of_types_is_checked(tmp_path):
    project = project_of(tmp_path, kernel(body="DTYPE_X element = f;"))
    assert refusal(project).startswith("Probe for ascend910b with (uint32), op_kernel/probe.cpp:10")


def test_without_clang_the_check_says_so_and_kernels_still_run(tmp_path, monkeypatch):
    text = kernel("#include <math.h>", "f = sqrt(abs(u - 49.0f));")
    flush = "DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(gm);\n}"
    project = project_of(tmp_path, text.removesuffix("}\n") + flush)
    project.library("Probe", "ascend910b", ["float32"])
    monkeypatch.setenv("PATH", str(tmp_path))
    assert re.fullmatch("check_dialect needs clang.*", refusal(project))
    (y,) = project.run("Probe", [np.zeros(1, np.float32)], outputs=[((1,), "float32")])
    assert y == 7


def test_unknown_chip_or_operator(probes):
    with pytest.raises(ValueError, match="soc must be one of"):
        probes.check_dialect("Faults", soc="ascend1")
    with pytest.raises(ValueError, match=r"no host file has OP_ADD\(Absent\)"):
        probes.check_dialect("Absent")
