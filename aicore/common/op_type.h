// The tables that describe an op type. ms_ops/backends/npu/hostgen.py writes them from the specs.
#pragma once

#include <vector>

#include "register/op_def_registry.h"

namespace ms_ops {

// A type for each column. The tensors' types in one column are a combination that a call may have.
using Types = std::vector<ge::DataType>;

struct Operand {
  const char* name;
  Types types;
};

enum class Kind { kInt, kFloat, kListInt, kListFloat };

struct Attribute {
  const char* name;
  Kind kind;
};

// One rule for the shapes, in the language of ms_ops/sizes.py.
struct Form {
  const char* when;        // What attributes and types it needs: "mode=1 scale=float32|float16".
  const char* inputs;      // Their shapes: "B C N, B M".
  const char* outputs;     // Likewise.
  const char* picks_from;  // A size that may be 0 only when the first output is empty, or "".
};

struct OpType {
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::vector<Attribute> attrs;
  std::vector<Form> forms;
};

}  // namespace ms_ops
