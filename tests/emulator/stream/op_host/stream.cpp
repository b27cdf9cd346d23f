#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(StreamTiling)
TILING_DATA_FIELD_DEF(int64_t, job);
TILING_DATA_FIELD_DEF(int64_t, elements);
TILING_DATA_FIELD_DEF(int64_t, tile);
TILING_DATA_FIELD_DEF(int64_t, buffers);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Stream, StreamTiling)

static ge::graphStatus Tile(gert::TilingContext* context) {
  const gert::RuntimeAttrs& attrs = *context->GetAttrs();
  StreamTiling tiling;
  tiling.set_job(*attrs.GetInt(0));
  tiling.set_elements(*attrs.GetInt(1));
  tiling.set_tile(*attrs.GetInt(2));
  tiling.set_buffers(*attrs.GetInt(3));
  gert::TilingData* data = context->GetRawTilingData();
  tiling.SaveToBuffer(data->GetData(), data->GetCapacity());
  data->SetDataSize(tiling.GetDataSize());
  const int64_t cores = *attrs.GetInt(4);
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  return context->SetBlockDim(cores ? cores : platform.GetCoreNumAiv());
}

}  // namespace optiling

namespace ops {

struct Stream : OpDef {
  explicit Stream(const char* name) : OpDef(name) {
    Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT16}).Format({ge::FORMAT_ND});
    Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT16}).Format({ge::FORMAT_ND});
    for (const char* attr : {"job", "elements", "tile", "buffers", "cores"}) Attr(attr).Int();
    AICore().SetTiling(optiling::Tile);
    for (const char* soc : {"ascend910b", "ascend910_93", "ascend310p", "ascend950"})
      AICore().AddConfig(soc);
  }
};
OP_ADD(Stream);

}  // namespace ops
