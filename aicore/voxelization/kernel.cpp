// The last launch of hard voxelization: fills the voxels that voxelization_order has listed.
//
// A slot is one point's room in a voxel. The cores share the slots evenly, so one voxel with room
// for all the points keeps them all busy too. A batch of slots starts as zeros in UB, takes a copy
// for each point that it holds, and is stored as one run.
#include "../cells/run_cells.h"

namespace ms_ops {

constexpr int64_t kSlotBytes = 32768;
constexpr int64_t kMostSlots = kSlotBytes / kBlockBytes;

class SlotFiller {
 public:
  template <typename Tiling>
  __aicore__ inline SlotFiller(Dma& dma, Writer& writer, const Tiling& t, GM_ADDR points,
                               GM_ADDR order, GM_ADDR starts, GM_ADDR sizes)
      : dma_(dma),
        writer_(writer),
        max_points_(t.max_points),
        channels_(t.channels),
        channels_step_(t.channels_step),
        points_(points, t.points * t.channels, t.type),
        order_(order, t.points, kInt32),
        all_starts_(starts, t.points, kInt32),
        all_sizes_(sizes, t.points, kInt32),
        starts_(Allocate<int32_t>(kMostSlots)),
        sizes_(Allocate<int32_t>(kMostSlots)),
        rows_(Allocate<int32_t>(kMostSlots * kSumLanes)),
        slots_(Allocate<uint8_t>(kSlotBytes)) {}

  __aicore__ inline void FillSlots(const Gm& voxels, const Range& slots) {
    const int64_t slot_bytes = channels_step_ * points_.item_bytes, batch = kSlotBytes / slot_bytes;
    for (int64_t first = slots.begin; first < slots.end; first += batch) {
      batch_ = {first, Least(first + batch, slots.end)};
      LoadRows();
      for (int64_t step = 0; step * channels_step_ < channels_; ++step) {
        const Strip strip = {channels_, TileOf(step, channels_, channels_step_), channels_step_};
        ZeroBytes(slots_, batch_.Size() * slot_bytes);
        LoadPoints(strip, slot_bytes);
        StoreRows(writer_, voxels, strip, first, batch_.Size(), slots_);
      }
    }
  }

  __aicore__ inline void StoreSizes(const Gm& num_points, const Range& voxels) {
    for (int64_t first = voxels.begin; first < voxels.end; first += kMostSlots) {
      const Runs runs(first, Least(voxels.end - first, kMostSlots));
      LoadNow(dma_, sizes_, all_sizes_, runs);
      Mins(As<int32_t>(writer_.Begin()), sizes_, static_cast<int32_t>(max_points_), runs.count);
      writer_.Write(num_points, runs);
    }
  }

 private:
  // The slots of the batch that hold a point of its `index`th voxel.
  __aicore__ inline Range Held(int64_t index) const {
    const int64_t first = (voxels_.begin + index) * max_points_;
    const int64_t end = first + Least(sizes_.GetValue(index), max_points_);
    const int64_t begin = Most(first, batch_.begin);
    return {begin, Most(Least(end, batch_.end), begin)};
  }

  // Lists the batch's points in `rows_`, where each voxel's begin at a block.
  __aicore__ inline void LoadRows() {
    voxels_ = {batch_.begin / max_points_, CeilDiv(batch_.end, max_points_)};
    Sync<HardEvent::V_MTE2>();
    dma_.Load(starts_, all_starts_, Runs(voxels_.begin, voxels_.Size()));
    dma_.Load(sizes_, all_sizes_, Runs(voxels_.begin, voxels_.Size()));
    Sync<HardEvent::MTE2_S>();
    for (int64_t index = 0, at = 0; index < voxels_.Size(); ++index) {
      const Range held = Held(index);
      if (held.Size() == 0) continue;
      const int64_t place = starts_.GetValue(index) + held.begin % max_points_;
      dma_.Load(rows_[at], order_, Runs(place, held.Size()));
      at += RoundUp(held.Size(), kSumLanes);
    }
    Sync<HardEvent::MTE2_S>();
  }

  __aicore__ inline void LoadPoints(const Strip& strip, int64_t slot_bytes) {
    Sync<HardEvent::V_MTE2>();
    for (int64_t index = 0, at = 0; index < voxels_.Size(); ++index) {
      const Range held = Held(index);
      for (int64_t i = 0; i < held.Size(); ++i) {
        dma_.Load(slots_[(held.begin + i - batch_.begin) * slot_bytes], points_,
                  strip.Rows(rows_.GetValue(at + i), 1));
      }
      at += RoundUp(held.Size(), kSumLanes);
    }
    Sync<HardEvent::MTE2_V>();
  }

  Dma& dma_;
  Writer& writer_;
  int64_t max_points_;
  int64_t channels_;
  int64_t channels_step_;
  Gm points_;
  Gm order_;
  Gm all_starts_;
  Gm all_sizes_;
  LocalTensor<int32_t> starts_;
  LocalTensor<int32_t> sizes_;
  LocalTensor<int32_t> rows_;
  LocalTensor<uint8_t> slots_;
  Range batch_ = {0, 0};
  Range voxels_ = {0, 0};  // Those that have a slot in the batch.
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_voxelization(
    GM_ADDR points, GM_ADDR cells, GM_ADDR order, GM_ADDR runs, GM_ADDR voxel_firsts,
    GM_ADDR voxel_starts, GM_ADDR voxel_sizes, GM_ADDR voxels, GM_ADDR coors, GM_ADDR num_points,
    GM_ADDR count, GM_ADDR workspace, GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  Dma dma;
  Writer writer(dma, kSlotBytes);
  SlotFiller filler(dma, writer, t, points, order, voxel_starts, voxel_sizes);
  RunCells run_cells(dma, writer);
  if (t.units == 0) return;

  const int64_t kept = Least(IntAt(runs, 0), t.max_voxels), items = t.max_points * t.channels;
  const Gm slots(voxels, t.capacity * items, t.type), voxel_cells(coors, t.capacity * 3, kInt32);
  const Gm sizes(num_points, t.capacity, kInt32);
  writer.Fill(slots, ShareOf({kept * items, t.capacity * items}), 0);
  writer.Fill(voxel_cells, ShareOf({kept * 3, t.capacity * 3}), -1);
  writer.Fill(sizes, ShareOf({kept, t.capacity}), 0);
  if (GetBlockIdx() == 0) writer.Fill(Gm(count, 1, kInt32), {0, 1}, kept);
  filler.FillSlots(slots, ShareOf(kept * t.max_points));
  filler.StoreSizes(sizes, ShareOf(kept));
  run_cells.Copy(voxel_cells, Gm(cells, t.points * 3, kInt32), t.points, 3,
                 Gm(voxel_firsts, t.points, kInt32), ShareOf(kept));
}
