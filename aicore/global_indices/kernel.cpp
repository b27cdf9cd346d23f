// global_indices: from indices that count from the start of their scan to rows of the stacked
// features, or -1 where they lie outside that scan. The dense gather and scatter can then serve the
// stacked grouping_operation. `features` is not read: it gives the number of rows.
//
// A unit of work is a tile of the flattened indices, whatever scans it spans. Each lane is given
// its scan's first row and length, and then all lanes are converted at once.
#include "../common/picks.h"
#include "../common/scans.h"

namespace ms_ops {

// Adds `step` to the lanes from `first` to `count`. A vector call has to start on a block, so this
// adds it to all and takes it back from those before.
__aicore__ inline void AddFrom(const LocalTensor<int32_t>& lanes, int64_t first, int64_t count,
                               int32_t step) {
  Adds(lanes, lanes, step, count);
  Fence();
  if (first > 0) Adds(lanes, lanes, -step, first);
  Fence();
}

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_global_indices(GM_ADDR features, GM_ADDR indices,
                                                            GM_ADDR features_batch_cnt,
                                                            GM_ADDR indices_batch_cnt, GM_ADDR rows,
                                                            GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm source(indices, t.picks, t.index_type);
  const Gm target(rows, t.picks, kInt32);

  Dma dma;
  IndexReader reader(dma);
  Writer writer(dma, t.picks_tile * sizeof(int32_t));
  const LocalTensor<int32_t> picked = Allocate<int32_t>(t.picks_tile);
  const LocalTensor<int32_t> firsts = Allocate<int32_t>(t.picks_tile);
  const LocalTensor<int32_t> lengths = Allocate<int32_t>(t.picks_tile);
  StackedScans scans(t, features_batch_cnt, indices_batch_cnt);

  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    const Range picks = TileOf(unit, t.picks, t.picks_tile, target.Block());
    const int64_t count = picks.Size();
    ZeroBytes(firsts, count * sizeof(int32_t));
    ZeroBytes(lengths, count * sizeof(int32_t));
    Range before = {0, 0};
    for (int64_t pick = picks.begin; pick < picks.end;) {
      const Scan scan = scans.Of(pick / t.slots);
      AddFrom(firsts, pick - picks.begin, count, scan.points.begin - before.begin);
      AddFrom(lengths, pick - picks.begin, count, scan.points.Size() - before.Size());
      before = scan.points;
      pick = scan.centres.end * t.slots;
    }

    // `inside` becomes 1 where both length - index and index + 1 are positive, and otherwise 0. The
    // row is then (first + index + 1) * inside - 1.
    reader.Read(picked, source, picks.begin, count, t.points);
    const LocalTensor<int32_t> inside = lengths;
    Sub(inside, lengths, picked, count);
    Fence();
    Adds(picked, picked, 1, count);
    Fence();
    Min(inside, inside, picked, count);
    Add(firsts, firsts, picked, count);
    Fence();
    Clip(inside, inside, 0, 1, count);
    Mul(picked, firsts, inside, count);
    Fence();
    Adds(As<int32_t>(writer.Begin()), picked, -1, count);
    Fence();
    writer.Write(target, Runs(picks.begin, count));
  }
}
