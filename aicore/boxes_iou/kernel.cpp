// boxes_iou: the measures of seven-column boxes. pair_tiles.h has the algorithm and the work split.
#include "pair_tiles.h"

namespace ms_ops {

enum Measure { kOverlapBev, kIouBev, kIou3d };

// This follows `OverlapFormula`, as `IouFormula` does.
__aicore__ constexpr Formula<3> AreaFormula() {
  Recorder planes;
  planes.Keep(kShared, planes[kShared] * planes[kUnit] * planes[kUnit]);
  return planes.Finish<3>();
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_boxes_iou(GM_ADDR boxes_a, GM_ADDR boxes_b,
                                                       GM_ADDR overlap, GM_ADDR workspace,
                                                       GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  constexpr auto kArea = AreaFormula();
  constexpr auto kIou = IouFormula();
  constexpr Formula<32> kVolumeIou[] = {VolumeIouFormula(false), VolumeIouFormula(true)};
  const Steps measures[] = {kArea.All(), kIou.All(), kVolumeIou[t.z_center].All()};
  MeasurePairs(t, boxes_a, boxes_b, overlap, kBoxItems, measures[t.measure], t.measure == kIou3d,
               false);
}
