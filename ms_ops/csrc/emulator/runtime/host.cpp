#include "host.h"

#include <string.h>

namespace ms_ops::emu {

// Ample for any struct of sizes. A device's capacity is set when the operator is built.
constexpr size_t kTilingCapacity = 2048;

constexpr std::pair<ge::DataType, const char*> kDtypes[] = {
    {ge::DT_FLOAT, "float32"},  {ge::DT_FLOAT16, "float16"},     {ge::DT_BF16, "bfloat16"},
    {ge::DT_DOUBLE, "float64"}, {ge::DT_INT8, "int8"},           {ge::DT_INT16, "int16"},
    {ge::DT_INT32, "int32"},    {ge::DT_INT64, "int64"},         {ge::DT_UINT8, "uint8"},
    {ge::DT_UINT16, "uint16"},  {ge::DT_UINT32, "uint32"},       {ge::DT_UINT64, "uint64"},
    {ge::DT_BOOL, "bool"},      {ge::DT_COMPLEX64, "complex64"},
};

const char* DtypeName(ge::DataType type) {
  for (const auto& [known, name] : kDtypes) {
    if (known == type) return name;
  }
  return "undefined";
}

const Chip& ChipNamed(const char* soc) {
  for (const Chip& chip : kChips) {
    if (!strcmp(chip.name, soc)) return chip;
  }
  Fail(Rule::kLaunch, "there is no chip called %s", soc);
}

const ops::OpParamDef& OnChip(const ops::OpDef& definition, const char* soc,
                              const ops::OpParamDef& tensor) {
  for (const ops::OpAICoreConfig& config : definition.core_.configs_) {
    if (strcmp(config.name_, soc)) continue;
    for (const ops::OpParamDef& own : config.tensors_) {
      if (!strcmp(own.name_, tensor.name_)) return own;
    }
  }
  return tensor;
}

void CheckDefinition(const ops::OpDef& definition) {
  if (definition.inputs_.Overflowed() || definition.outputs_.Overflowed() ||
      definition.attrs_.Overflowed() || definition.core_.configs_.Overflowed()) {
    Fail(Rule::kLaunch, "the OpDef has more tensors, attributes or chips than the emulator holds");
  }
  if (definition.outputs_.size == 0 || !definition.core_.tiling_)
    Fail(Rule::kLaunch, "the OpDef needs an output and a tiling function");
  for (const ops::OpAICoreConfig& config : definition.core_.configs_) {
    const size_t columns =
        OnChip(definition, config.name_, definition.outputs_.items[0]).types_.size;
    for (const auto* tensors : {&definition.inputs_, &definition.outputs_}) {
      for (const ops::OpParamDef& declared : *tensors) {
        const ops::OpParamDef& tensor = OnChip(definition, config.name_, declared);
        if (tensor.types_.Overflowed() || tensor.types_.size != columns ||
            tensor.formats_ != columns ||
            (tensor.binary_types_.size && tensor.binary_types_.size != columns) ||
            (tensor.unknown_shape_formats_ && tensor.unknown_shape_formats_ != columns)) {
          Fail(Rule::kLaunch,
               "the type and format lists of '%s' must each have %zu entries, and at most %zu",
               tensor.name_, columns, kMaxColumns);
        }
      }
    }
  }
}

static void TakeTensor(gert::Tensor& tensor, const MsOpsTensor& given) {
  if (given.rank > static_cast<Int>(kMaxRank))
    Fail(Rule::kLaunch, "a tensor has %ld dimensions, more than %zu", given.rank, kMaxRank);
  for (Int axis = 0; axis < given.rank; ++axis) tensor.shape_.AppendDim(given.shape[axis]);
  for (const auto& [type, name] : kDtypes) {
    if (!strcmp(name, given.dtype)) tensor.type_ = type;
  }
}

// Attributes come in the definition's order. A list is as many entries as have its name.
void HostCall::TakeAttrs(const MsOpsCall& call) {
  // Lists point into these, so they must never grow.
  list_integers_.resize(call.num_attrs);
  list_reals_.resize(call.num_attrs);
  Int next = 0;
  for (const ops::OpAttrDef& attr : definition_.attrs_) {
    gert::RuntimeAttrs::Value& value = node.attrs.values_[node.attrs.count_++];
    if (attr.kind_ == ops::OpAttrDef::kListInt || attr.kind_ == ops::OpAttrDef::kListFloat) {
      const Int first = next;
      for (; next < call.num_attrs && !strcmp(call.attrs[next].name, attr.name_); ++next) {
        list_integers_[next] = call.attrs[next].integer;
        list_reals_[next] = call.attrs[next].real;
      }
      value.list = {list_integers_.data() + first, static_cast<size_t>(next - first)};
      if (attr.kind_ == ops::OpAttrDef::kListFloat) value.list.items_ = list_reals_.data() + first;
      continue;
    }
    const bool given = next < call.num_attrs;
    if (!given && attr.required_) Fail(Rule::kLaunch, "the attribute '%s' is missing", attr.name_);
    const MsOpsAttr taken =
        given ? call.attrs[next++] : MsOpsAttr{attr.name_, attr.integer_, attr.real_};
    if (attr.kind_ == ops::OpAttrDef::kInt) value.integer = taken.integer;
    if (attr.kind_ == ops::OpAttrDef::kBool) value.flag = taken.integer != 0;
    if (attr.kind_ == ops::OpAttrDef::kFloat) value.real = taken.real;
  }
  if (next < call.num_attrs) {
    Fail(Rule::kLaunch, "expected %zu attributes, got '%s' as well", node.attrs.count_,
         call.attrs[next].name);
  }
}

HostCall::HostCall(const ops::OpDef& definition, const Chip& chip, const MsOpsCall& call)
    : definition_(definition), chip_(chip) {
  bool configured = false;
  for (const ops::OpAICoreConfig& config : definition.core_.configs_)
    configured |= !strcmp(config.name_, chip.name);
  if (!configured) Fail(Rule::kUnsupported, "the OpDef has no AddConfig for this chip");
  node.type = definition.type_;
  node.input_count = definition.inputs_.size;
  node.output_count = definition.outputs_.size;
  if (call.num_inputs != static_cast<Int>(node.input_count))
    Fail(Rule::kLaunch, "expected %zu inputs, got %ld", node.input_count, call.num_inputs);
  if (call.num_outputs && call.num_outputs != static_cast<Int>(node.output_count))
    Fail(Rule::kLaunch, "expected %zu outputs, got %ld", node.output_count, call.num_outputs);
  for (Int i = 0; i < call.num_inputs; ++i) TakeTensor(node.inputs[i], call.inputs[i]);
  for (Int i = 0; i < call.num_outputs; ++i) TakeTensor(node.outputs[i], call.outputs[i]);
  TakeAttrs(call);

  const auto types_of = [&](const ops::OpParamDef& tensor) -> const auto& {
    return OnChip(definition, chip.name, tensor).types_;
  };
  for (; column < static_cast<int>(types_of(definition.outputs_.items[0]).size); ++column) {
    bool matches = true;
    for (Int i = 0; i < call.num_inputs; ++i)
      matches &= types_of(definition.inputs_.items[i]).items[column] == node.inputs[i].type_;
    for (Int i = 0; i < call.num_outputs; ++i)
      matches &= types_of(definition.outputs_.items[i]).items[column] == node.outputs[i].type_;
    if (matches) return;
  }
  std::string given;
  for (Int i = 0; i < call.num_inputs; ++i)
    given += Text(" %s=%s", definition.inputs_.items[i].name_, call.inputs[i].dtype);
  for (Int i = 0; i < call.num_outputs; ++i)
    given += Text(" %s=%s", definition.outputs_.items[i].name_, call.outputs[i].dtype);
  Fail(Rule::kUnsupported, "the OpDef has no column of types for%s", given.c_str());
}

void HostCall::Infer() {
  if (!definition_.infer_shape_) Fail(Rule::kLaunch, "the OpDef has no SetInferShape");
  for (size_t i = 0; i < node.output_count; ++i) {
    node.outputs[i].type_ =
        definition_.infer_type_
            ? ge::DT_UNDEFINED
            : OnChip(definition_, chip_.name, definition_.outputs_.items[i]).types_.items[column];
  }
  gert::InferShapeContext shapes(&node);
  if (definition_.infer_shape_(&shapes) != ge::GRAPH_SUCCESS)
    Fail(Rule::kLaunch, "the host's shape inference refused the call");
  gert::InferDataTypeContext types(&node);
  if (definition_.infer_type_ && definition_.infer_type_(&types) != ge::GRAPH_SUCCESS)
    Fail(Rule::kLaunch, "the host's type inference refused the call");
}

void HostCall::Tile() {
  using platform_ascendc::SocVersion;
  constexpr SocVersion kVersions[] = {SocVersion::ASCEND910B, SocVersion::ASCEND310P,
                                      SocVersion::RESERVED_VERSION};
  tiling.platform_ = {kVersions[chip_.arch], static_cast<uint32_t>(chip_.vector_cores),
                      static_cast<uint32_t>(chip_.cube_cores),
                      static_cast<uint32_t>(chip_.system_workspace),
                      static_cast<uint64_t>(chip_.reported_ub)};
  tiling_bytes_.resize(kTilingCapacity);
  tiling.data_.bytes_ = tiling_bytes_.data();
  tiling.data_.capacity_ = kTilingCapacity;
  if (definition_.core_.tiling_(&tiling) != ge::GRAPH_SUCCESS)
    Fail(Rule::kLaunch, "the host's tiling refused the call");
  if (tiling.block_dim_ < 1 || tiling.block_dim_ > chip_.vector_cores) {
    Fail(Rule::kLaunch, "the block dim is %ld, outside 1..%d", tiling.block_dim_,
         chip_.vector_cores);
  }
  if (tiling.data_.size_ > kTilingCapacity)
    Fail(Rule::kLaunch, "the tiling data has %zu bytes, over the capacity of %zu",
         tiling.data_.size_, kTilingCapacity);
}

Int HostCall::UserWorkspaceBytes() const {
  return Most(tiling.workspace_bytes_ - chip_.system_workspace, 0);
}

}  // namespace ms_ops::emu
