// The host side of an operator, less what is particular to it. An operator is a struct with
//
//   using Tiling = ...;                                       its tiling data, which has `units`
//   static Signature Describe();                              tensors, types and attributes
//   static Shapes Infer(const Call&);                         checks the inputs, shapes the outputs
//   static Launch Tile(const Call&, const Chip&, Tiling&);    a pure function of those two
//
// and `Definition<Op>` makes the vendor's OpDef, inference and tiling functions out of it.
#pragma once

#include <cstdio>

#include "call.h"
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"
#include "signature.h"
#include "split.h"
#include "tiling/platform/platform_ascendc.h"

namespace ms_ops {

inline Shape ToShape(const gert::Shape& shape) {
  Shape sizes(shape.GetDimNum());
  for (size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = shape.GetDim(axis);
  return sizes;
}

inline Shape ToShape(const gert::StorageShape& shape) { return ToShape(shape.GetStorageShape()); }

template <typename T>
T& Present(T* pointer) {
  Require(pointer != nullptr, "a tensor, an attribute or the platform is missing");
  return *pointer;
}

template <typename Context>
Call ReadCall(Context* context, const Signature& signature) {
  Call call;
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    call.inputs.push_back({signature.inputs[i].name, ToShape(Present(context->GetInputShape(i))),
                           TypeCode(Present(context->GetInputDesc(i)).GetDataType())});
  }
  for (size_t i = 0; i < signature.attrs.size(); ++i) {
    const auto& attrs = Present(context->GetAttrs());
    const bool is_float = signature.attrs[i].is_float;
    call.attrs.push_back({signature.attrs[i].name, is_float ? 0 : Present(attrs.GetInt(i)),
                          is_float ? Present(attrs.GetFloat(i)) : 0.0f});
  }
  return call;
}

template <typename Op>
class Definition : public ops::OpDef {
 public:
  explicit Definition(const char* name) : OpDef(name) {
    const Signature signature = Op::Describe();
    DeclareTensors(*this, signature, true);
    for (const Attribute& attr : signature.attrs) {
      auto& declared = this->Attr(attr.name).AttrType(ops::REQUIRED);
      attr.is_float ? declared.Float() : declared.Int();
    }
    this->SetInferShape(Guarded<gert::InferShapeContext, InferShapes>);
    this->SetInferDataType(Guarded<gert::InferDataTypeContext, InferTypes>);
    this->AICore().SetTiling(Guarded<gert::TilingContext, Tile>);
    this->AICore().AddConfig("ascend910b");
    this->AICore().AddConfig("ascend910_93");
#ifndef MS_OPS_WITHOUT_950  // CANN 8 does not know this chip.
    this->AICore().AddConfig("ascend950");
#endif
    ops::OpAICoreConfig without_bfloat16;
    DeclareTensors(without_bfloat16, signature, false);
    without_bfloat16.DynamicCompileStaticFlag(true)
        .DynamicFormatFlag(true)
        .DynamicRankSupportFlag(true)
        .DynamicShapeSupportFlag(true)
        .NeedCheckSupportFlag(false)
        .PrecisionReduceFlag(true);
    this->AICore().AddConfig("ascend310p", without_bfloat16);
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
    const Shapes shapes = Op::Infer(ReadCall(context, Op::Describe()));
    for (size_t i = 0; i < shapes.size(); ++i) {
      gert::Shape& output = Present(context->GetOutputShape(i));
      output.SetDimNum(shapes[i].size());
      for (size_t axis = 0; axis < shapes[i].size(); ++axis) output.SetDim(axis, shapes[i][axis]);
    }
  }

  static void InferTypes(gert::InferDataTypeContext* context) {
    const Signature signature = Op::Describe();
    for (size_t i = 0; i < signature.outputs.size(); ++i) {
      const Operand& output = signature.outputs[i];
      context->SetOutputDataType(
          i, output.types.empty() ? context->GetInputDataType(output.like) : output.types[0]);
    }
  }

  static void Tile(gert::TilingContext* context) {
    const Signature signature = Op::Describe();
    const Call call = ReadCall(context, signature);
    // The caller allocated the outputs, and in a dynamic-shape graph nothing has checked it yet.
    const Shapes shapes = Op::Infer(call);
    for (size_t i = 0; i < shapes.size(); ++i) {
      Require(ToShape(Present(context->GetOutputShape(i))) == shapes[i],
              "an output's shape does not follow from the inputs");
      // Without this, the output's `InitValue` has no effect.
      if (signature.outputs[i].cleared) context->SetNeedAtomic(true);
    }

    platform_ascendc::PlatformAscendC platform(&Present(context->GetPlatformInfo()));
    const Chip chip = {platform.GetCoreNumAiv(),
                       platform.GetSocVersion() != platform_ascendc::SocVersion::ASCEND310P};
    Require(chip.cores > 0, "the platform reports no vector cores");

    typename Op::Tiling tiling;
    const Launch launch = Op::Tile(call, chip, tiling);
    tiling.set_units(launch.units);
    auto& raw = Present(context->GetRawTilingData());
    tiling.SaveToBuffer(raw.GetData(), raw.GetCapacity());
    raw.SetDataSize(tiling.GetDataSize());
    context->SetBlockDim(Min(chip.CoresFor(launch.units), Max(launch.max_cores, 1)));
    Present(context->GetWorkspaceSizes(1)) =
        platform.GetLibApiWorkSpaceSize() + launch.workspace_bytes;
  }
};

}  // namespace ms_ops

// Ties an operator's struct to the OpDef class that `OP_ADD` registers.
#define MS_OPS_DEFINE(OpType, Op)                           \
  class OpType : public ms_ops::Definition<Op> {            \
   public:                                                  \
    explicit OpType(const char* name) : Definition(name) {} \
  }
