// The host side of the test operators. Their attributes choose a case of the kernel, and whatever
// a real tiling function would compute.
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(ProbeTiling)
TILING_DATA_FIELD_DEF(int8_t, bad);
TILING_DATA_FIELD_DEF(int64_t, elements);
TILING_DATA_FIELD_DEF(int32_t, line);
TILING_DATA_FIELD_DEF(float, scalar);
TILING_DATA_FIELD_DEF_ARR(uint16_t, 3, options);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Faults, ProbeTiling)
REGISTER_TILING_DATA_CLASS(Calls, ProbeTiling)
REGISTER_TILING_DATA_CLASS(Doubled, ProbeTiling)

enum Attr { kLine, kBad, kCores, kKey, kExtraTiling, kScalar, kFirst, kSecond, kThird };

static ge::graphStatus Tile(gert::TilingContext* context) {
  const gert::RuntimeAttrs& attrs = *context->GetAttrs();
  if (*attrs.GetInt(kLine) < 0) return ge::GRAPH_FAILED;
  ProbeTiling tiling;
  uint16_t options[3];
  for (int i = 0; i < 3; ++i) options[i] = *attrs.GetInt(kFirst + i);
  tiling.set_bad(*attrs.GetBool(kBad));
  tiling.set_elements(context->GetInputShape(0)->GetStorageShape().GetShapeSize());
  tiling.set_line(*attrs.GetInt(kLine));
  tiling.set_scalar(*attrs.GetFloat(kScalar));
  tiling.set_options(options);
  gert::TilingData* data = context->GetRawTilingData();
  tiling.SaveToBuffer(data->GetData(), data->GetCapacity());
  data->SetDataSize(tiling.GetDataSize() + *attrs.GetInt(kExtraTiling));

  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  context->SetBlockDim(*attrs.GetInt(kCores));
  context->SetTilingKey(*attrs.GetInt(kKey));
  context->SetNeedAtomic(*attrs.GetInt(kKey) == 2);
  context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize() + 4096;
  return ge::GRAPH_SUCCESS;
}

}  // namespace optiling

namespace ops {

class Probe : public OpDef {
 public:
  Probe(const char* name, std::initializer_list<ge::DataType> types,
        std::initializer_list<ge::Format> formats)
      : OpDef(name) {
    Input("x").ParamType(REQUIRED).DataType(types).Format(formats).AutoContiguous();
    Output("y").ParamType(REQUIRED).DataType(types).Format(formats).InitValue(0);
    Attr("line").AttrType(REQUIRED).Int();
    Attr("bad").AttrType(OPTIONAL).Bool(false);
    Attr("cores").AttrType(OPTIONAL).Int(1);
    Attr("key").AttrType(OPTIONAL).Int(0);
    Attr("extra_tiling").AttrType(OPTIONAL).Int(0);
    Attr("scalar").AttrType(OPTIONAL).Float(2.5);
    for (const char* option : {"first", "second", "third"}) Attr(option).AttrType(OPTIONAL).Int(0);
    SetInferShape([](gert::InferShapeContext* context) {
      *context->GetOutputShape(0) = *context->GetInputShape(0);
      return ge::GRAPH_SUCCESS;
    });
    SetInferDataType([](gert::InferDataTypeContext* context) {
      return context->SetOutputDataType(0, context->GetInputDataType(0));
    });
    AICore().SetTiling(optiling::Tile);
    for (const char* soc : {"ascend910b", "ascend910_93", "ascend950"}) AICore().AddConfig(soc);
  }
};

struct Faults : Probe {
  explicit Faults(const char* name) : Probe(name, {ge::DT_FLOAT}, {ge::FORMAT_ND}) {
    AICore().AddConfig("ascend310p");
  }
};
OP_ADD(Faults);

struct Calls : Probe {
  explicit Calls(const char* name) : Probe(name, {ge::DT_UINT8}, {ge::FORMAT_ND}) {
    AICore().AddConfig("ascend310p");
  }
};
OP_ADD(Calls);

// Compiled once per type, and on 310P for half alone.
struct Doubled : Probe {
  explicit Doubled(const char* name)
      : Probe(name, {ge::DT_FLOAT, ge::DT_FLOAT16}, {ge::FORMAT_ND, ge::FORMAT_ND}) {
    OpAICoreConfig config;
    config.Input("x").DataType({ge::DT_FLOAT16}).Format({ge::FORMAT_ND});
    config.Output("y").DataType({ge::DT_FLOAT16}).Format({ge::FORMAT_ND});
    AICore().AddConfig("ascend310p", config);
  }
};
OP_ADD(Doubled);

}  // namespace ops
