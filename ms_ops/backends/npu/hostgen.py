"""Writes the host code that follows from the specs, as C++11 for the vendor's build.

For each op type that is its tensors, types, attributes and shape rules, as tables that
`aicore/common/host.h` turns into the OpDef and the inference; the vendor's tiling-data class; and
the registration. What is left to write by hand is a `Tiling` struct: see `aicore/common/tiling.h`.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ms_ops.backends.npu.op_types import Form, OpType
from ms_ops.chips import CHIPS
from ms_ops.emulator.glue import TYPES
from ms_ops.schema import SpecError

# The hand-written structs are read line by line, as clang-format lays them out.
_STRUCT = re.compile(r"^struct (\w+) : (\w+) \{$(.*?)^\};", re.MULTILINE | re.DOTALL)
_ALIAS = re.compile(r"^using (\w+) = (\w+);", re.MULTILINE)
_FIELD = re.compile(
    r"^  (?:(int32_t|int64_t|float)|std::array<(int32_t|int64_t|float), (\d+)>) (\w+)(?: =|;)",
    re.MULTILINE,
)

_KINDS = {"int": "kInt", "float": "kFloat", "listInt": "kListInt", "listFloat": "kListFloat"}

_FILE = """\
// Generated from the specs by ms_ops/backends/npu/hostgen.py. Edit those, or the file below.
#include "{tilings}"
#include "ms_ops_common_host.h"
"""

# The vendor's scripts look for these macros at the start of a line.
_OP_TYPE = """
namespace optiling {{
BEGIN_TILING_DATA_DEF({name}Tiling)
{field_defs}
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS({name}, {name}Tiling)
}}  // namespace optiling

namespace ms_ops {{
struct {name}Host {{
  using Plan = {struct};
  using Data = optiling::{name}Tiling;

  static const OpType& Describe() {{
    static const Form forms[] = {{
{forms}
    }};
    static const OpType op = {{
        {{  // inputs
{inputs}
        }},
        {{  // outputs
{outputs}
        }},
        {{  // attributes
{attrs}
        }},
        {{std::begin(forms), std::end(forms)}},
    }};
    return op;
  }}

  static void Store(Plan& plan, Data& data) {{
{setters}
  }}
}};
}}  // namespace ms_ops

namespace ops {{
class {name} : public ms_ops::Definition<ms_ops::{name}Host> {{
 public:
  explicit {name}(const char* name) : Definition(name) {{
{chips}
  }}
}};
OP_ADD({name});
}}  // namespace ops
"""


class _Field(NamedTuple):
    """A field of the tiling data."""

    name: str
    type: str
    length: str
    """Empty for a single value."""


def host_file(
    op_types: Mapping[str, OpType], tilings: str, sources: str, socs: Sequence[str]
) -> str:
    """`tilings` names the header with their structs, and `sources` is all the text that it has."""
    parts = [_op_type(name, op, sources, socs) for name, op in op_types.items()]
    return _FILE.format(tilings=tilings) + "".join(parts)


def _op_type(name: str, op: OpType, sources: str, socs: Sequence[str]) -> str:
    struct = f"{name.removeprefix('MsOps')}Tiling"
    # With the wide ones first, no compiler needs to pad between them.
    fields = sorted(_fields(op.kernel, struct, sources), key=lambda field: field.type != "int64_t")
    tensors = list(map(_tensor, op.inputs + op.outputs, zip(*op.columns)))
    attrs = [f'{{"{attr}", Kind::{_KINDS[kind]}}},' for attr, kind in op.attrs.items()]
    return _OP_TYPE.format(
        name=name,
        struct=struct,
        field_defs=_lines(0, map(_field_def, [_Field("units", "int64_t", ""), *fields])),
        forms=_lines(8, map(_form, op.forms)),
        inputs=_lines(12, tensors[: len(op.inputs)]),
        outputs=_lines(12, tensors[len(op.inputs) :]),
        attrs=_lines(12, attrs or ["// none"]),
        setters=_lines(4, ["data.set_units(plan.launch.units);", *map(_setter, fields)]),
        chips=_lines(4, (_chip(op, soc) for soc in socs if CHIPS[soc].has(op.kernel))),
    )


def _lines(indent: int, lines: Iterable[str]) -> str:
    return textwrap.indent("\n".join(lines), " " * indent)


def _fields(kernel: str, struct: str, sources: str) -> list[_Field]:
    """A struct's members that go to the kernel, with those of its bases."""
    structs = {name: (base, body) for name, base, body in _STRUCT.findall(sources)}
    structs.update({name: (target, "") for name, target in _ALIAS.findall(sources)})
    fields: list[_Field] = []
    while struct != "Tiling":
        if struct not in structs:
            raise SpecError(f"{kernel}: its host.cpp needs a struct {struct}, derived from Tiling")
        struct, body = structs.pop(struct)
        found = _FIELD.findall(body)
        fields[:0] = [_Field(name, single or item, length) for single, item, length, name in found]
    return fields


def _field_def(field: _Field) -> str:
    if field.length:
        return f"TILING_DATA_FIELD_DEF_ARR({field.type}, {field.length}, {field.name});"
    return f"TILING_DATA_FIELD_DEF({field.type}, {field.name});"


def _setter(field: _Field) -> str:
    return f"data.set_{field.name}(plan.{field.name}{'.data()' if field.length else ''});"


def _enumerators(dtypes: Iterable[str]) -> str:
    return "{" + ", ".join(f"ge::{TYPES[dtype].enumerator}" for dtype in dtypes) + "}"


def _tensor(name: str, dtypes: Sequence[str]) -> str:
    return textwrap.fill(f'{{"{name}", {_enumerators(dtypes)}}},', 88, subsequent_indent="    ")


def _form(form: Form) -> str:
    when = " ".join(f"{name}={'|'.join(map(str, values))}" for name, values in form.when)
    texts = (when, ", ".join(form.inputs), ", ".join(form.outputs), form.picks_from)
    return "{" + ", ".join(f'"{text}"' for text in texts) + "},"


def _chip(op: OpType, soc: str) -> str:
    missing = [dtype for dtype in CHIPS[soc].missing_dtypes if any(dtype in c for c in op.columns)]
    if missing:
        return f'AddConfigWithout("{soc}", {_enumerators(missing)});'
    return f'this->AICore().AddConfig("{soc}");'
