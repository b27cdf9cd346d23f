// Makes the vendor's OpDef, with its inference and tiling functions, out of what
// ms_ops/backends/npu/hostgen.py generates for an op type: a struct with
//
//   using Plan = ...;                    the hand-written tiling; see tiling.h
//   using Data = ...;                    the vendor's class for the same fields
//   static const OpType& Describe();     tensors, types, attributes and shapes
//   static void Store(Plan&, Data&);     copies the fields
#pragma once

#include <cstdio>
#include <iterator>

#include "inference.h"
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"

namespace ms_ops {

// Declares the tensors on an OpDef or on one chip's config, less the columns with a `missing` type.
template <typename Target>
void DeclareTensors(Target& target, const OpType& op, const Types& missing) {
  std::vector<Operand> operands = op.inputs;
  operands.insert(operands.end(), op.outputs.begin(), op.outputs.end());
  std::vector<size_t> columns;
  for (size_t column = 0; column < operands[0].types.size(); ++column) {
    const auto is_missing = [&](const Operand& operand) {
      return std::count(missing.begin(), missing.end(), operand.types[column]) > 0;
    };
    if (std::none_of(operands.begin(), operands.end(), is_missing)) columns.push_back(column);
  }

  const std::vector<ge::Format> formats(columns.size(), ge::FORMAT_ND);
  for (size_t i = 0; i < operands.size(); ++i) {
    Types types;
    for (size_t column : columns) types.push_back(operands[i].types[column]);
    const bool is_input = i < op.inputs.size();
    auto& tensor = is_input ? target.Input(operands[i].name) : target.Output(operands[i].name);
    tensor.ParamType(ops::REQUIRED).DataType(types).Format(formats).UnknownShapeFormat(formats);
    // Types travel in the tiling data, so the first column's binary serves them all.
    if (types.size() > 1) tensor.DataTypeForBinQuery(Types(types.size(), types[0]));
    if (is_input) tensor.AutoContiguous();
  }
}

template <typename Host>
class Definition : public ops::OpDef {
 public:
  explicit Definition(const char* name) : OpDef(name) {
    DeclareTensors(*this, Host::Describe(), {});
    for (const Attribute& attr : Host::Describe().attrs) {
      auto& declared = this->Attr(attr.name).AttrType(ops::REQUIRED);
      if (attr.kind == Kind::kInt) declared.Int();
      if (attr.kind == Kind::kFloat) declared.Float();
      if (attr.kind == Kind::kListInt) declared.ListInt();
      if (attr.kind == Kind::kListFloat) declared.ListFloat();
    }
    this->SetInferShape(Guarded<gert::InferShapeContext, InferShapes>);
    this->SetInferDataType(Guarded<gert::InferDataTypeContext, InferTypes>);
    this->AICore().SetTiling(Guarded<gert::TilingContext, Tile>);
  }

 protected:
  // For a chip that lacks some types. The flags are those that a plain `AddConfig` sets.
  void AddConfigWithout(const char* soc, const Types& missing) {
    ops::OpAICoreConfig config;
    DeclareTensors(config, Host::Describe(), missing);
    config.DynamicCompileStaticFlag(true)
        .DynamicFormatFlag(true)
        .DynamicRankSupportFlag(true)
        .DynamicShapeSupportFlag(true)
        .NeedCheckSupportFlag(false)
        .PrecisionReduceFlag(true);
    this->AICore().AddConfig(soc, config);
  }

 private:
  // The framework takes only a status, so the cause goes to the terminal.
  template <typename Context, void (*Step)(Context*)>
  static ge::graphStatus Guarded(Context* context) {
    try {
      Step(context);
      return ge::GRAPH_SUCCESS;
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s: %s\n", context->GetNodeType(), error.what());
      return ge::GRAPH_FAILED;
    }
  }

  static void InferShapes(gert::InferShapeContext* context) {
    const OpType& op = Host::Describe();
    const CheckedArguments call(op, context);
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      const Shape& shape = call.ShapeOf(op.outputs[i].name);
      gert::Shape& output = Present(context->GetOutputShape(i));
      output.SetDimNum(shape.size());
      for (size_t axis = 0; axis < shape.size(); ++axis) output.SetDim(axis, shape[axis]);
    }
  }

  // The outputs take their types from the column that has the inputs'.
  static void InferTypes(gert::InferDataTypeContext* context) {
    const OpType& op = Host::Describe();
    for (size_t column = 0; column < op.inputs[0].types.size(); ++column) {
      bool matches = true;
      for (size_t i = 0; i < op.inputs.size(); ++i) {
        matches = matches && op.inputs[i].types[column] == context->GetInputDataType(i);
      }
      if (!matches) continue;
      for (size_t i = 0; i < op.outputs.size(); ++i) {
        context->SetOutputDataType(i, op.outputs[i].types[column]);
      }
      return;
    }
    throw std::invalid_argument("the operator does not take this combination of types");
  }

  static void Tile(gert::TilingContext* context) {
    const OpType& op = Host::Describe();
    const CheckedArguments call(op, context);
    // The caller allocated the outputs, and in a dynamic-shape graph nothing has checked it yet.
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      Require(ToShape(Present(context->GetOutputShape(i))) == call.ShapeOf(op.outputs[i].name),
              "an output's shape does not follow from the inputs");
    }

    platform_ascendc::PlatformAscendC platform(&Present(context->GetPlatformInfo()));
    const Chip chip = {platform.GetCoreNumAiv(),
                       platform.GetSocVersion() != platform_ascendc::SocVersion::ASCEND310P};
    Require(chip.cores > 0, "the platform reports no vector cores");

    typename Host::Plan plan(call, chip);
    typename Host::Data data;
    Host::Store(plan, data);
    auto& raw = Present(context->GetRawTilingData());
    data.SaveToBuffer(raw.GetData(), raw.GetCapacity());
    raw.SetDataSize(data.GetDataSize());
    context->SetBlockDim(plan.launch.one_core ? 1 : chip.CoresFor(plan.launch.units));
    Present(context->GetWorkspaceSizes(1)) =
        platform.GetLibApiWorkSpaceSize() + plan.launch.workspace_bytes;
  }
};

}  // namespace ms_ops
