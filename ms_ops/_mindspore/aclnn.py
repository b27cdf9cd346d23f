"""What an `ops.Custom` needs before it can stand for an Ascend C operator."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mindspore as ms
from mindspore import Tensor

from ms_ops._mindspore.graphs import compiling
from ms_ops._mindspore.names import private

# In a graph MindSpore infers in C++, through functions named after the operator. These forward to
# the ones that serve every signature (csrc/binding/aot.cpp). They open that library themselves,
# since nothing else has in a process that only loads a MindIR file.
_INFERENCE = """#include <dlfcn.h>
#include <cstdint>
#include <stdexcept>
#include <vector>
template <typename T> using Outputs = {outputs};
using Shapes = Outputs<std::vector<int64_t>>;
template <typename Function> static Function* Find(const char* symbol) {{
  void* library = dlopen(R"path({library})path", RTLD_NOW);
  void* found = library ? dlsym(library, symbol) : nullptr;
  if (!found) throw std::runtime_error(dlerror());
  return reinterpret_cast<Function*>(found);
}}
extern "C" {{
Shapes {name}InferShape(int* ranks, int64_t** shapes, void* attrs) {{
  return Find<decltype({name}InferShape)>("{generic}InferShape")(ranks, shapes, attrs);
}}
Outputs<int> {name}InferType(std::vector<int> types, void* attrs) {{
  return Find<decltype({name}InferType)>("{generic}InferType")(types, attrs);
}}
}}
"""

_MOST_EAGER_TENSORS = 12


def device_soc() -> str:
    return private("MSContext").get_instance().get_ascend_soc_version()


@contextmanager
def inferring_through(library: Path, generic: str, name: str, several: bool) -> Iterator[str]:
    """The `func` of the operator `name`, whose inference is that of the symbol `generic`."""
    outputs = "std::vector<T>" if several else "T"
    # Beside what MindSpore compiles from it, which `MS_CUSTOM_AOT_WHITE_LIST` has to allow anyway.
    cache = Path(os.environ.get("MS_COMPILER_CACHE_PATH", "custom_kernel_meta"))
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        path = Path(folder, f"{name}_infer.cc")
        source = _INFERENCE.format(name=name, generic=generic, outputs=outputs, library=library)
        path.write_bytes(os.fsencode(source))
        yield f"{path}:{name}"


def with_attributes(
    custom: Callable[..., Any], attrs: tuple[Any, ...], tensors: int
) -> Callable[..., Any]:
    """`custom` as a function of its Tensors. `tensors` counts its inputs and outputs together.

    An eager `Custom` takes nothing but Tensors, and only so many. Any other call needs a graph.
    """
    if not attrs and tensors <= _MOST_EAGER_TENSORS:
        return custom

    def with_attrs(*inputs: Tensor) -> Any:
        return custom(*inputs, *attrs)

    compiled = ms.jit(with_attrs, dynamic=1)

    def launcher(*inputs: Tensor) -> Any:
        return with_attrs(*inputs) if compiling() else compiled(*inputs)

    return launcher
