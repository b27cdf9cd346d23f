// The first stage of circle_nms. nms3d/sort.h has the algorithm and the work split.
#include "../common/lanes.h"
#include "../nms3d/sort.h"

namespace ms_ops {

// Scores that are a column of the rows.
class ScoreColumn {
 public:
  __aicore__ inline ScoreColumn(Dma& dma, const Gm& rows)
      : rows_(rows),
        reader_(dma, kPiece * kCircleItems * sizeof(float)),
        pool_(Allocate<float>(2 * kPiece), kPiece) {}

  // Fills `target` to a multiple of `kLanes`.
  __aicore__ inline void Read(const LocalTensor<float>& target, int64_t first, int64_t count) {
    for (int64_t done = 0; done < count; done += kPiece) {
      const int64_t size = Least(count - done, kPiece);
      const LocalTensor<uint8_t> raw =
          reader_.Read(rows_, Runs(first + done, size).Scaled(kCircleItems));
      Records(pool_, raw, rows_.type, size, kCircleItems * rows_.item_bytes)
          .CopyField(target[done], kCircleScore);
      reader_.Release();
    }
  }

  // The sort offers a spare buffer, which is too small for whole rows.
  __aicore__ inline void Read(const LocalTensor<float>& target, const LocalTensor<int32_t>&,
                              int64_t first, int64_t count) {
    Read(target, first, count);
  }

 private:
  static constexpr int64_t kPiece = 512;

  Gm rows_;
  Reader reader_;
  Pool pool_;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_circle_nms_sort(GM_ADDR dets, GM_ADDR sorted,
                                                             GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm rows(dets, t.boxes * kCircleItems, t.type);
  SortRows<ScoreColumn>(t, {rows, kCircleItems, SortedRows::kAsGiven, false, Gm()}, rows, sorted,
                        workspace);
}
