// three_nn, dense or stacked: the lists of nearest.h with three slots, and the roots of their
// squared distances.
#include "nearest.h"

namespace ms_ops {

class NearestWithDistances : public NearestLists {
 public:
  template <typename Tiling>
  __aicore__ inline NearestWithDistances(Dma& dma, const Tiling& t, GM_ADDR distance,
                                         GM_ADDR indices, const Candidates& candidates,
                                         const LocalTensor<float>& scratch)
      : NearestLists(dma, t, indices, false, candidates, scratch),
        positive_(Allocate<uint8_t>(kMaxCentres * stride_ / 8)),
        distance_writer_(dma, ListMatrices(t, distance, kFloat32, false), stride_, scratch) {}

  __aicore__ inline void Write(int64_t sample, const Range& centres, const Range& slots) {
    NearestLists::Write(sample, centres, slots);
    // The manual leaves Sqrt undefined at 0, which is the distance of a point to itself.
    const int64_t count = RoundUp(centres.Size() * stride_, kLanes);
    CompareScalar(positive_, squares_, 0.0f, CMPMODE::GT, count);
    Fence();
    Sqrt(squares_, squares_, count);
    Fence();
    Select(squares_, positive_, squares_, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, count);
    Fence();
    distance_writer_.Write(sample, centres, slots, squares_);
  }

 private:
  LocalTensor<uint8_t> positive_;
  MatrixWriter distance_writer_;
};

template <typename Tiling, typename Scans>
__aicore__ inline void FindThree(const Tiling& t, GM_ADDR target, GM_ADDR source,
                                 const Scans& scans, GM_ADDR distance, GM_ADDR indices) {
  Dma dma;
  const LocalTensor<float> scratch = Allocate<float>(kMaxSearchStep);
  Candidates candidates(t.points_step);
  NearestWithDistances lists(dma, t, distance, indices, candidates, scratch);
  SearchNeighbours(dma, t, source, target, scans, candidates, lists, scratch);
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_three_nn(GM_ADDR target, GM_ADDR source,
                                                      GM_ADDR distance, GM_ADDR indices,
                                                      GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  FindThree(t, target, source, OneScan(t), distance, indices);
}

extern "C" __global__ __aicore__ void ms_ops_stack_three_nn(GM_ADDR unknown,
                                                            GM_ADDR unknown_batch_cnt,
                                                            GM_ADDR known, GM_ADDR known_batch_cnt,
                                                            GM_ADDR distance, GM_ADDR indices,
                                                            GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  FindThree(t, unknown, known, StackedScans(t, known_batch_cnt, unknown_batch_cnt), distance,
            indices);
}
