// diff_iou_rotated: the IoU of aligned pairs, by area or by volume. ../boxes_iou/pair_tiles.h has
// the algorithm and the work split.
#include "../boxes_iou/pair_tiles.h"

extern "C" __global__ __aicore__ void ms_ops_diff_iou_rotated(GM_ADDR input0, GM_ADDR input1,
                                                              GM_ADDR iou, GM_ADDR workspace,
                                                              GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  constexpr auto kIou = IouFormula();
  constexpr auto kVolumeIou = VolumeIouFormula(true);
  const int64_t items[] = {kFlatItems, kBoxItems};
  MeasurePairs(t, input0, input1, iou, items[t.with_heights],
               t.with_heights ? kVolumeIou.All() : kIou.All(), t.with_heights, false);
}
