// Groups points with a copy from GM for each pick (common/picks.h).
//
// A unit of work is a tile of one sample's picks and channels. Channels last, a pick goes into a
// slot of whole blocks, and a step's slots leave together. Channels first, it is a strided copy
// (common/columns.h), which pays only where the picks are a small part of the points.
#pragma once

#include "../common/columns.h"

namespace ms_ops {

template <typename Tiling>
class CopiedGrouping {
 public:
  __aicore__ inline CopiedGrouping(Dma& dma, const Tiling& t, GM_ADDR features, GM_ADDR indices,
                                   GM_ADDR grouped)
      : t_(t),
        dma_(dma),
        features_(features, t.batch * t.channels * t.points, t.feature_type),
        indices_(indices, t.batch * t.picks, t.index_type),
        grouped_(grouped, t.batch * t.channels * t.picks, t.feature_type),
        block_(t.channels_step * t.picks_step),
        index_reader_(dma_),
        writer_(dma_, block_ * features_.item_bytes),
        picked_(Allocate<int32_t>(RoundUp(t.picks_tile, kLanes))),
        scratch_(Allocate<int32_t>(t.channels_last && !t.packed ? 0 : block_)) {}

  __aicore__ inline void ChannelsFirst() {
    ColumnGather gather(dma_, features_, t_.points, t_.channels_step, t_.picks_tile, 0, scratch_);
    const Range share = ShareOf(t_.units);
    for (int64_t unit = share.begin; unit < share.end; ++unit) {
      int64_t sample = unit;
      const Range channels =
          NextAxis(sample, t_.channels, t_.channels_tile, t_.packed ? grouped_.Block() : 0);
      const Range picks = NextAxis(sample, t_.picks, t_.picks_tile, grouped_.Block());
      ReadIndices(sample, picks);
      gather.Pick(picked_, picks.Size());
      for (int64_t channel = channels.begin; channel < channels.end; channel += t_.channels_step) {
        const int64_t row = sample * t_.channels + channel;
        const int64_t rows = Least(channels.end - channel, t_.channels_step);
        gather.Block(writer_.Begin(), row, rows);
        Write(Runs(row * t_.picks + picks.begin, picks.Size(), rows, t_.picks, t_.picks_tile));
      }
    }
  }

  __aicore__ inline void ChannelsLast() {
    const int64_t item_bytes = features_.item_bytes;
    const int64_t slot_bytes = t_.channels_step * item_bytes;
    Reader reader(dma_, block_ * item_bytes);
    const LocalTensor<int32_t> packing = Allocate<int32_t>(t_.packed ? block_ : 0);
    if (t_.packed) {
      StridedTable(packing, scratch_, t_.picks_step * t_.channels, 0, item_bytes)
          .Every(t_.channels, slot_bytes);
    }
    const Range share = ShareOf(t_.units);
    for (int64_t unit = share.begin; unit < share.end; ++unit) {
      int64_t sample = unit;
      const int64_t shortest = t_.packed ? CeilDiv(grouped_.Block(), t_.channels) : 0;
      const Range picks = NextAxis(sample, t_.picks, t_.picks_tile, shortest);
      const Range channels = NextAxis(sample, t_.channels, t_.channels_tile, grouped_.Block());
      ReadIndices(sample, picks);
      Sync<HardEvent::V_S>();
      const Runs first(sample * t_.points * t_.channels + channels.begin, channels.Size());
      for (int64_t step = 0; step * t_.picks_step < picks.Size(); ++step) {
        const Range part = TileOf(step, picks.Size(), t_.picks_step, shortest);
        const LocalTensor<uint8_t> slots = ReadPicks(dma_, reader, features_, first, t_.channels,
                                                     picked_[part.begin], part.Size(), slot_bytes);
        if (t_.packed) {
          GatherItems(writer_.Begin(), slots, item_bytes, packing, part.Size() * t_.channels);
        } else {
          CopyBytes(writer_.Begin(), slots, part.Size() * slot_bytes);
        }
        reader.Release();
        const int64_t row = sample * t_.picks + picks.begin + part.begin;
        Write(Runs(row * t_.channels + channels.begin, channels.Size(), part.Size(), t_.channels,
                   t_.channels_step));
      }
    }
  }

 private:
  __aicore__ inline void ReadIndices(int64_t sample, const Range& picks) {
    index_reader_.Read(picked_, indices_, sample * t_.picks + picks.begin, picks.Size(), t_.points);
  }

  __aicore__ inline void Write(const Runs& runs) {
    writer_.Write(grouped_, t_.packed ? Runs(runs.offset, runs.rows * runs.count) : runs);
  }

  const Tiling& t_;
  Dma& dma_;
  Gm features_;
  Gm indices_;
  Gm grouped_;
  int64_t block_;  // The elements that are stored at a time.
  IndexReader index_reader_;
  Writer writer_;
  LocalTensor<int32_t> picked_;
  LocalTensor<int32_t> scratch_;
};

}  // namespace ms_ops
