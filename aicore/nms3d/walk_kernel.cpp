// The last stage of nms3d: walks the bits until `max_output` boxes are kept, and gives each its
// index from before the sort. A unit is a tile of scenes; nms3d_mask/walk.h has the algorithm.
#include "../nms3d_mask/keep_list.h"
#include "../nms3d_mask/walk.h"
#include "record.h"

namespace ms_ops {

// `keep` has `length` entries of `type` for each scene.
template <typename Tiling>
__aicore__ inline void WalkScenes(const Tiling& t, GM_ADDR sorted, GM_ADDR bits, GM_ADDR keep,
                                  int64_t length, int32_t type, GM_ADDR count, GM_ADDR workspace) {
  const Gm records(sorted, t.batch * t.boxes * kRecordItems, kFloat32);
  const Gm matrix(bits, t.batch * t.boxes * (RoundUp(t.boxes, kPairColumns) / 32), kInt32);

  Dma dma;
  const LocalTensor<int32_t> words = Allocate<int32_t>(GreedyWalk::kBand * kRecordItems);
  GreedyWalk walk(dma, matrix, t.boxes, workspace);
  KeepList list(dma, Gm(keep, t.batch * length, type), length, Gm(count, t.batch, kInt32));

  const Range share = ShareOf(t.units);
  const int64_t end = Least(share.end * t.batch_tile, t.batch);
  for (int64_t scene = share.begin * t.batch_tile; scene < end; ++scene) {
    walk.Start(scene);
    list.Start(scene);
    while (walk.HasBand() && list.Count() < t.max_output) {
      const Range band = walk.NextBand();
      dma.Load(words, records,
               Runs(scene * t.boxes + band.begin, band.Size()).Scaled(kRecordItems));
      const int64_t wanted = t.max_output - list.Count();
      const int64_t kept = Least(walk.Settle(), wanted);
      Sync<HardEvent::MTE2_S>();
      // The other pipes spread the band while the scalar unit lists it.
      if (kept < wanted) walk.Spread();
      for (int64_t index = 0; index < kept; ++index) {
        list.Add(words.GetValue(walk.NextKept() * kRecordItems + kRecordIndex));
      }
    }
    list.Finish();
  }
}

}  // namespace ms_ops

// The last stage of nms3d, with an int64 entry for each box.
extern "C" __global__ __aicore__ void ms_ops_nms3d_walk(GM_ADDR sorted, GM_ADDR bits, GM_ADDR keep,
                                                        GM_ADDR count, GM_ADDR workspace,
                                                        GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::WalkScenes(t, sorted, bits, keep, t.boxes, ms_ops::kInt64, count, workspace);
}

// The last stage of nms3d_padded, with `max_output` int32 entries.
extern "C" __global__ __aicore__ void ms_ops_nms3d_walk_padded(GM_ADDR sorted, GM_ADDR bits,
                                                               GM_ADDR keep, GM_ADDR count,
                                                               GM_ADDR workspace, GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  ms_ops::WalkScenes(t, sorted, bits, keep, t.max_output, ms_ops::kInt32, count, workspace);
}
