// OpDef and OP_ADD: an operator's tensors, attributes, chips and host functions. C++11.
// The runtime reads the members that end in an underscore.
#pragma once

#include "../emulator/host_context.h"

namespace ms_ops {
namespace emu {

// A list that keeps host files free of the STL. It counts past its capacity without storing, and
// the runtime refuses a definition in which one has.
template <typename T, size_t kCapacity>
struct List {
  T& Add() {
    ++size;
    return items[Overflowed() ? kCapacity - 1 : size - 1];
  }
  bool Overflowed() const { return size > kCapacity; }
  const T* begin() const { return items; }
  const T* end() const { return items + (Overflowed() ? kCapacity : size); }

  T items[kCapacity];
  size_t size = 0;
};

// Finds the entry called `name`, or adds it.
template <typename Entries>
auto Named(Entries& entries, const char* name) -> decltype(entries.Add()) {
  for (const auto& entry : entries) {
    if (!__builtin_strcmp(entry.name_, name)) return entries.items[&entry - entries.items];
  }
  auto& added = entries.Add();
  added.name_ = name;
  return added;
}

}  // namespace emu
}  // namespace ms_ops

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED };

class OpParamDef {
 public:
  OpParamDef& ParamType(Option) { return *this; }
  // Templates, so that a std::vector serves as well as a braced list.
  template <typename Types = std::initializer_list<ge::DataType>>
  OpParamDef& DataType(const Types& types) {
    types_.size = 0;
    for (ge::DataType type : types) types_.Add() = type;
    return *this;
  }
  // For each column, this tensor's type in the column whose binary is to serve it.
  template <typename Types = std::initializer_list<ge::DataType>>
  OpParamDef& DataTypeForBinQuery(const Types& types) {
    binary_types_.size = 0;
    for (ge::DataType type : types) binary_types_.Add() = type;
    return *this;
  }
  template <typename Formats = std::initializer_list<ge::Format>>
  OpParamDef& Format(const Formats& formats) {
    formats_ = formats.size();
    return *this;
  }
  template <typename Formats = std::initializer_list<ge::Format>>
  OpParamDef& UnknownShapeFormat(const Formats& formats) {
    unknown_shape_formats_ = formats.size();
    return *this;
  }
  OpParamDef& AutoContiguous() {
    auto_contiguous_ = true;
    return *this;
  }
  // With SetNeedAtomic, it asks the runtime to fill this output first. No launch can rely on that,
  // so the output still starts unwritten: see `WithInitValueNote`.
  OpParamDef& InitValue(uint64_t) {
    has_init_value_ = true;
    return *this;
  }

  const char* name_ = nullptr;
  ms_ops::emu::List<ge::DataType, ms_ops::emu::kMaxColumns> types_, binary_types_;
  size_t formats_ = 0, unknown_shape_formats_ = 0;
  bool auto_contiguous_ = false, has_init_value_ = false;
};

class OpAttrDef {
 public:
  enum Kind { kInt, kFloat, kBool, kListInt, kListFloat };

  OpAttrDef& AttrType(Option option) {
    required_ = option == REQUIRED;
    return *this;
  }
  OpAttrDef& Int(int64_t fallback = 0) { return Set(kInt, fallback, 0); }
  OpAttrDef& Float(float fallback = 0) { return Set(kFloat, 0, fallback); }
  OpAttrDef& Bool(bool fallback = false) { return Set(kBool, fallback, 0); }
  OpAttrDef& ListInt() { return Set(kListInt, 0, 0); }
  OpAttrDef& ListFloat() { return Set(kListFloat, 0, 0); }

  const char* name_ = nullptr;
  Kind kind_ = kInt;
  bool required_ = true;
  int64_t integer_ = 0;
  float real_ = 0;

 private:
  OpAttrDef& Set(Kind kind, int64_t integer, float real) {
    kind_ = kind;
    integer_ = integer;
    real_ = real;
    return *this;
  }
};

// One chip's configuration. A tensor declared here replaces the operator's own of that name.
class OpAICoreConfig {
 public:
  OpParamDef& Input(const char* name) { return ms_ops::emu::Named(tensors_, name); }
  OpParamDef& Output(const char* name) { return ms_ops::emu::Named(tensors_, name); }
  // These steer the graph compiler, which has no part in an emulated launch.
  OpAICoreConfig& DynamicCompileStaticFlag(bool) { return *this; }
  OpAICoreConfig& DynamicFormatFlag(bool) { return *this; }
  OpAICoreConfig& DynamicRankSupportFlag(bool) { return *this; }
  OpAICoreConfig& DynamicShapeSupportFlag(bool) { return *this; }
  OpAICoreConfig& NeedCheckSupportFlag(bool) { return *this; }
  OpAICoreConfig& PrecisionReduceFlag(bool) { return *this; }

  const char* name_ = nullptr;
  ms_ops::emu::List<OpParamDef, 2 * ms_ops::emu::kMaxTensors> tensors_;
};

class OpAICoreDef {
 public:
  OpAICoreDef& SetTiling(ge::graphStatus (*tiling)(gert::TilingContext*)) {
    tiling_ = tiling;
    return *this;
  }
  void AddConfig(const char* soc) { ms_ops::emu::Named(configs_, soc); }
  void AddConfig(const char* soc, OpAICoreConfig& config) {
    ms_ops::emu::Named(configs_, soc).tensors_ = config.tensors_;
  }

  ge::graphStatus (*tiling_)(gert::TilingContext*) = nullptr;
  ms_ops::emu::List<OpAICoreConfig, 8> configs_;
};

class OpDef {
 public:
  explicit OpDef(const char* type) : type_(type) {}
  OpParamDef& Input(const char* name) { return ms_ops::emu::Named(inputs_, name); }
  OpParamDef& Output(const char* name) { return ms_ops::emu::Named(outputs_, name); }
  OpAttrDef& Attr(const char* name) { return ms_ops::emu::Named(attrs_, name); }
  OpAICoreDef& AICore() { return core_; }
  OpDef& SetInferShape(ge::graphStatus (*infer)(gert::InferShapeContext*)) {
    infer_shape_ = infer;
    return *this;
  }
  OpDef& SetInferDataType(ge::graphStatus (*infer)(gert::InferDataTypeContext*)) {
    infer_type_ = infer;
    return *this;
  }

  const char* type_;
  ms_ops::emu::List<OpParamDef, ms_ops::emu::kMaxTensors> inputs_, outputs_;
  ms_ops::emu::List<OpAttrDef, ms_ops::emu::kMaxAttrs> attrs_;
  OpAICoreDef core_;
  ge::graphStatus (*infer_shape_)(gert::InferShapeContext*) = nullptr;
  ge::graphStatus (*infer_type_)(gert::InferDataTypeContext*) = nullptr;
};

}  // namespace ops

#define OP_ADD(Type, ...)                                                                    \
  extern "C" __attribute__((visibility("default"))) const ::ops::OpDef* ms_ops_op_##Type() { \
    static const Type definition(#Type);                                                     \
    return &definition;                                                                      \
  }
