// cell_runs: numbers the runs that cell_sort has marked; common/cell_layout.h has the outputs. A
// unit is a tile of places. It first counts the marks before its tile, and those of all tiles.
#include "../common/compact.h"
#include "../common/masks.h"
#include "../common/rows.h"

namespace ms_ops {

class RunNumbers {
 public:
  static constexpr int64_t kStep = 2048;

  __aicore__ inline RunNumbers(Dma& dma, int64_t rows, GM_ADDR order, GM_ADDR marks)
      : dma_(dma),
        order_(order, rows, kInt32),
        marks_(marks, rows, kFloat32),
        reader_(dma, kCountStep * 4),
        packer_(kCountStep),
        scratch_(Allocate<int32_t>(kCountStep)),
        offsets_(Allocate<int32_t>(kStep)),
        sums_(Allocate<int32_t>(2 * kStep)),
        bits_(Allocate<uint8_t>(kCountStep / 8)) {
    StridedTable(offsets_, scratch_, kStep, 0, 4);
    ZeroBytes(sums_, kStep * 4);
  }

  // Adds the runs that begin in these places, and the rows there that are kept.
  __aicore__ inline void Count(const Range& places, int64_t& runs, int64_t& kept) {
    if (places.Size() > 0) reader_.Request(marks_, CountRuns(places.begin, places));
    for (int64_t first = places.begin; first < places.end; first += kCountStep) {
      const int64_t count = CountRuns(first, places).count;
      const LocalTensor<float> marks = As<float>(reader_.Take());
      if (first + count < places.end) reader_.Request(marks_, CountRuns(first + count, places));
      MarkWhere(bits_, marks, CMPMODE::GT, 0.0f, count);
      runs += packer_.Pack(As<float>(scratch_), marks, bits_, count);
      MarkWhere(bits_, marks, CMPMODE::GE, 0.0f, count);
      kept += packer_.Pack(As<float>(scratch_), marks, bits_, count);
      reader_.Release();
    }
  }

  // For up to `kStep` places, before which `run` runs begin. Returns how many begin in them.
  __aicore__ inline int64_t Number(int64_t first, int64_t count, int64_t run, const Gm& numbers,
                                   const Gm& starts, const Gm& firsts) {
    const LocalTensor<int32_t> sums = sums_[kStep], packed = scratch_[kStep];
    const LocalTensor<float> marks = As<float>(reader_.Read(marks_, Runs(first, count)));
    MarkWhere(bits_, marks, CMPMODE::GT, 0.0f, count);
    Iota(scratch_, static_cast<int32_t>(first), count);
    const int64_t found = packer_.Pack(packed, scratch_, bits_, count);
    StoreNow(dma_, starts, Runs(run, found), packed);
    LoadNow(dma_, scratch_, order_, Runs(first, count));
    packer_.Pack(packed, scratch_, bits_, count);
    StoreNow(dma_, firsts, Runs(run, found), packed);

    // A running sum by doubling. The zeros before `sums` stand for the places before the first.
    RoundToInt(sums, marks, count);
    for (int64_t back = 1; back < count; back *= 2) {
      GatherAll(scratch_, sums_, offsets_, count, (kStep - back) * 4);
      Add(sums, sums, scratch_, count);
      Fence();
    }
    // Dropped rows come last, so their marks spoil no other sum. One more than theirs is 0.
    Adds(sums, sums, static_cast<int32_t>(run), count);
    MarkWhere(bits_, marks, CMPMODE::GE, 0.0f, count);
    reader_.Release();
    KeepWhere(As<float>(sums), bits_, As<float>(sums), 0.0f, count);
    Adds(sums, sums, -1, count);
    StoreNow(dma_, numbers, Runs(first, count), sums);
    return found;
  }

 private:
  static constexpr int64_t kCountStep = 8192;

  __aicore__ inline static Runs CountRuns(int64_t first, const Range& places) {
    return Runs(first, Least(places.end - first, kCountStep));
  }

  Dma& dma_;
  Gm order_;
  Gm marks_;
  Reader reader_;
  Packer packer_;
  LocalTensor<int32_t> scratch_;
  LocalTensor<int32_t> offsets_;
  LocalTensor<int32_t> sums_;
  Bits bits_;
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_cell_runs(GM_ADDR order, GM_ADDR marks,
                                                       GM_ADDR numbers, GM_ADDR starts,
                                                       GM_ADDR firsts, GM_ADDR count,
                                                       GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  RunNumbers runs(dma, t.rows, order, marks);
  Writer writer(dma, RunNumbers::kStep * 4);
  if (t.units == 0) return;

  const Range tile = TileWithin(GetBlockIdx(), t.rows, t.places_tile);
  int64_t run = 0, kept = 0;
  runs.Count({0, tile.begin}, run, kept);
  int64_t total = run;
  runs.Count({tile.begin, t.rows}, total, kept);

  const Gm of_places(numbers, t.rows, kInt32), places(starts, t.rows + 1, kInt32);
  const Gm rows(firsts, t.rows, kInt32);
  for (int64_t first = tile.begin; first < tile.end; first += RunNumbers::kStep) {
    const int64_t length = Least(tile.end - first, RunNumbers::kStep);
    run += runs.Number(first, length, run, of_places, places, rows);
  }
  writer.Fill(places, ShareOf({total, t.rows + 1}), kept);
  writer.Fill(rows, ShareOf({total, t.rows}), t.rows);
  if (GetBlockIdx() == 0) writer.Fill(Gm(count, 1, kInt32), {0, 1}, total);
}
