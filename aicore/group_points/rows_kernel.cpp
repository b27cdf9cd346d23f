// group_points for a large cloud whose channels were moved to the end:
// grouped[b, c, p] = features[b, indices[b, p], c].
//
// A unit of work is a tile of one sample's picks and channels. Each pick is one copy, and a step's
// picks are transposed in UB.
#include "../common/picks.h"
#include "../common/transpose.h"

extern "C" __global__ __aicore__ void ms_ops_group_points_of_rows(GM_ADDR features, GM_ADDR indices,
                                                                  GM_ADDR grouped,
                                                                  GM_ADDR workspace,
                                                                  GM_ADDR tiling) {
  using namespace ms_ops;
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const Gm source(features, t.batch * t.points * t.channels, t.feature_type);
  const Gm all_indices(indices, t.batch * t.picks, t.index_type);
  const Gm target(grouped, t.batch * t.channels * t.picks, t.feature_type);
  const int64_t slot_bytes = t.channels_tile * source.item_bytes;

  Dma dma;
  IndexReader index_reader(dma);
  Reader reader(dma, t.picks_step * slot_bytes);
  Writer writer(dma, t.picks_step * slot_bytes);
  const LocalTensor<int32_t> picked = Allocate<int32_t>(RoundUp(t.picks_tile, kLanes));

  const Range share = ShareOf(t.units);
  for (int64_t unit = share.begin; unit < share.end; ++unit) {
    int64_t sample = unit;
    const Range channels = NextAxis(sample, t.channels, t.channels_tile);
    const Range picks = NextAxis(sample, t.picks, t.picks_tile, target.Block());
    index_reader.Read(picked, all_indices, sample * t.picks + picks.begin, picks.Size(), t.points);
    Sync<HardEvent::V_S>();
    const Runs first(sample * t.points * t.channels + channels.begin, channels.Size());
    const int64_t corner = (sample * t.channels + channels.begin) * t.picks + picks.begin;
    for (int64_t step = 0; step * t.picks_step < picks.Size(); ++step) {
      const Range part = TileOf(step, picks.Size(), t.picks_step, target.Block());
      const LocalTensor<uint8_t> slots = ReadPicks(dma, reader, source, first, t.channels,
                                                   picked[part.begin], part.Size(), slot_bytes);
      TransposeRows({writer.Begin(), t.picks_step * target.item_bytes}, {slots, slot_bytes},
                    part.Size(), channels.Size(), source.item_bytes, false);
      reader.Release();
      writer.Write(target,
                   Runs(corner + part.begin, part.Size(), channels.Size(), t.picks, t.picks_step));
    }
  }
}
