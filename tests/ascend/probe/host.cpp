// An operator that exists to test aicore/common.
#include "../../../aicore/common/host.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(MsOpsProbeTiling)
TILING_DATA_FIELD_DEF(int64_t, units);
TILING_DATA_FIELD_DEF(int64_t, count);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(MsOpsProbe, MsOpsProbeTiling)
}  // namespace optiling

namespace ms_ops {

struct Probe {
  using Tiling = optiling::MsOpsProbeTiling;

  static Signature Describe() {
    return {{Float32("angles"), Typed("wide", {ge::DT_INT64})},
            {Float32("rotations"), Int32("narrowed")},
            {}};
  }

  static Shapes Infer(const Call& call) {
    return {{call.Input(0)[0], 2}, call.Input(1, call.Input(0))};
  }

  static Launch Tile(const Call& call, const Chip&, Tiling& t) {
    t.set_count(call.Input(0)[0]);
    return Launch(1);
  }
};

}  // namespace ms_ops

namespace ops {
MS_OPS_DEFINE(MsOpsProbe, ms_ops::Probe);
OP_ADD(MsOpsProbe);
}  // namespace ops
