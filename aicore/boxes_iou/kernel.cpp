// boxes_iou: the measures of seven-column boxes. pair_tiles.h has the algorithm and the work split.
#include "pair_tiles.h"

namespace ms_ops {

enum Measure { kOverlapBev, kIouBev, kIou3d };

// These follow `OverlapFormula`, as `IouFormula` does.
__aicore__ constexpr Formula<3> AreaFormula() {
  Recorder planes;
  planes.Keep(kShared, planes[kShared] * planes[kUnit] * planes[kUnit]);
  return planes.Finish<3>();
}

__aicore__ constexpr Formula<32> VolumeIouFormula(bool z_center) {
  Recorder planes;
  const Term dz_a = planes[kFieldDz];
  const Term dz_b = planes[kSecondBox + kFieldDz];
  const Term scale = 1.0f / PowerOfTwoBelow(Greater(dz_a, dz_b));
  const Term first = dz_a * scale;
  const Term second = dz_b * scale;
  // From the first box's bottom to the second's: differences keep their precision far from 0.
  Term rise = (planes[kSecondBox + kFieldZ] - planes[kFieldZ]) * scale;
  if (z_center) rise = rise + (first - second) * 0.5f;
  const Term shared = Greater(Lesser(first, rise + second) - Greater(rise, 0.0f), 0.0f);
  planes.Keep(kShared, IouOf(planes[kShared] * shared, planes[kFirstArea] * first,
                             planes[kSecondArea] * second));
  return planes.Finish<32>();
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
