// An operator's tensors and attributes, and the OpDef type columns that follow from them.
#pragma once

#include <vector>

#include "register/op_def_registry.h"
#include "types.h"

namespace ms_ops {

using Types = std::vector<ge::DataType>;

struct Operand {
  const char* name;
  Types types;  // An input takes any of them; an output has one. Empty where `like` decides.
  size_t like;
  bool cleared;
};

inline Operand Typed(const char* name, const Types& types) { return {name, types, 0, false}; }
inline Operand Floats(const char* name) {
  return Typed(name, {ge::DT_FLOAT, ge::DT_FLOAT16, ge::DT_BF16});
}
inline Operand Ints(const char* name) { return Typed(name, {ge::DT_INT32, ge::DT_INT64}); }
inline Operand Float32(const char* name) { return Typed(name, {ge::DT_FLOAT}); }
inline Operand Int32(const char* name) { return Typed(name, {ge::DT_INT32}); }
// A tensor with the type of an earlier input.
inline Operand Like(const char* name, size_t input) { return {name, {}, input, false}; }
// An output that the runtime sets to zero before the launch, for all cores to add to atomically.
inline Operand Cleared(Operand output) {
  output.cleared = true;
  return output;
}

struct Attribute {
  const char* name;
  bool is_float;
};

inline Attribute IntAttr(const char* name) { return {name, false}; }
inline Attribute FloatAttr(const char* name) { return {name, true}; }

// In the order of the operator's Python signature.
struct Signature {
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::vector<Attribute> attrs;
};

inline int32_t TypeCode(ge::DataType type) {
  switch (type) {
    case ge::DT_FLOAT:
      return kFloat32;
    case ge::DT_FLOAT16:
      return kFloat16;
    case ge::DT_BF16:
      return kBfloat16;
    case ge::DT_INT16:
      return kInt16;
    case ge::DT_INT32:
      return kInt32;
    case ge::DT_INT64:
      return kInt64;
    case ge::DT_UINT16:
      return 2;
    case ge::DT_UINT32:
      return 4;
    case ge::DT_UINT64:
    case ge::DT_COMPLEX64:
      return 8;
    default:
      return 1;
  }
}

// Declares the tensors on an OpDef or on one chip's config, with a column for each combination of
// the inputs' types.
template <typename Target>
void DeclareTensors(Target& target, const Signature& signature, bool with_bfloat16) {
  std::vector<Operand> operands = signature.inputs;
  operands.insert(operands.end(), signature.outputs.begin(), signature.outputs.end());
  std::vector<Types> columns(1);
  for (const Operand& operand : operands) {
    std::vector<Types> longer;
    for (const Types& column : columns) {
      const Types choices = operand.types.empty() ? Types{column[operand.like]} : operand.types;
      for (ge::DataType type : choices) {
        if (type == ge::DT_BF16 && !with_bfloat16) continue;
        longer.push_back(column);
        longer.back().push_back(type);
      }
    }
    columns.swap(longer);
  }

  const std::vector<ge::Format> formats(columns.size(), ge::FORMAT_ND);
  for (size_t i = 0; i < operands.size(); ++i) {
    Types row;
    for (const Types& column : columns) row.push_back(column[i]);
    const bool is_input = i < signature.inputs.size();
    auto& tensor = is_input ? target.Input(operands[i].name) : target.Output(operands[i].name);
    tensor.ParamType(ops::REQUIRED).DataType(row).Format(formats).UnknownShapeFormat(formats);
    if (is_input) tensor.AutoContiguous();
    if (operands[i].cleared) tensor.InitValue(0);
  }
}

}  // namespace ms_ops
