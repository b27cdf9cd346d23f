// Sorts each row of keys, which are integers or else the bits of floats, with its indices.
#include "../../../aicore/common/long_sort.h"

extern "C" __global__ __aicore__ void ms_ops_sort_probe(GM_ADDR keys, GM_ADDR indices,
                                                        GM_ADDR sorted, GM_ADDR order,
                                                        GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  GET_TILING_DATA(t, tiling);
  const int64_t piece = Least(t.count_step, 2048);
  const int64_t all = t.batch * t.count;
  Dma dma;
  LongSort sort(dma, workspace, t.count, t.count_step);
  const LocalTensor<float> out_keys = Allocate<float>(piece);
  const LocalTensor<int32_t> out_indices = Allocate<int32_t>(piece);

  const Range share = ShareOf(t.units);
  for (int64_t row = share.begin; row < share.end; ++row) {
    sort.Start(t.count);
    for (int64_t begin = 0; begin < t.count; begin += t.count_step) {
      const Runs run(row * t.count + begin, Least(t.count - begin, t.count_step));
      Sync<HardEvent::V_MTE2>();
      dma.Load(sort.Keys(), Gm(keys, all, kInt32), run);
      dma.Load(sort.Indices(), Gm(indices, all, kInt32), run);
      Sync<HardEvent::MTE2_V>();
      if (t.integers) RisingKeys(sort.Keys(), As<int32_t>(sort.Keys()), run.count);
      sort.Add();
    }
    sort.Finish();
    for (int64_t begin = 0; begin < t.count; begin += piece) {
      const Runs run(row * t.count + begin, Least(t.count - begin, piece));
      SplitRecords(out_keys, out_indices, sort.Read({begin, begin + run.count}), run.count);
      if (t.integers) IntegersOf(As<int32_t>(out_keys), out_keys, run.count);
      Sync<HardEvent::V_MTE3>();
      dma.Store(Gm(sorted, all, kInt32), run, out_keys);
      dma.Store(Gm(order, all, kInt32), run, out_indices);
      Sync<HardEvent::MTE3_V>();
    }
  }
}
