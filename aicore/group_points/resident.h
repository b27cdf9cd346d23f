// Groups points from features that stay in UB while the indices pass (common/lines.h).
//
// Channels first, a line is one channel. Channels last, it is a whole sample, and each index stands
// for the `words` consecutive words of its point. A unit of work is a tile of one sample's picks
// and lines. Where a line takes several segments, each later one is merged into what the earlier
// ones stored, so that the cost rises with their number and never leaps.
#pragma once

#include "../common/lines.h"

namespace ms_ops {

template <typename Tiling>
class ResidentGrouping {
 public:
  __aicore__ inline ResidentGrouping(Dma& dma, const Tiling& t, GM_ADDR features, GM_ADDR indices,
                                     GM_ADDR grouped)
      : t_(t),
        dma_(dma),
        lines_(t.channels_last ? 1 : t.channels),
        line_(t.points * t.words),
        step_(t.picks_step * t.words),
        features_(features, t.batch * lines_ * line_, t.word_bytes),
        indices_(indices, t.batch * t.picks, t.index_type),
        grouped_(grouped, t.batch * lines_ * t.picks * t.words, t.word_bytes),
        index_reader_(dma, RoundUp(t.picks_step, kLanes) * indices_.item_bytes),
        stored_reader_(dma, t.segment < line_ ? t.channels_step * step_ * t.word_bytes : 0),
        writer_(dma, t.channels_step * step_ * t.word_bytes),
        table_(Allocate<uint8_t>(LineSegments::Bytes(t.channels_step, t.segment, t.word_bytes))),
        offsets_(Allocate<int32_t>(RoundUp(step_, kLanes))),
        narrowed_(Allocate<int32_t>(
            t.words > 1 || t.index_type == kInt64 ? RoundUp(t.picks_step, kLanes) : 0)),
        pick_of_word_(Allocate<int32_t>(t.words > 1 ? step_ : 0)),
        word_of_pick_(Allocate<int32_t>(t.words > 1 ? step_ : 0)) {}

  __aicore__ inline void Run() {
    const Range share = ShareOf(t_.units);
    for (int64_t unit = share.begin; unit < share.end; ++unit) {
      int64_t sample = unit;
      const Range picks = NextAxis(sample, t_.picks, t_.picks_tile, Shortest());
      const Range lines = NextAxis(sample, lines_, t_.channels_tile);
      for (int64_t line = lines.begin; line < lines.end; line += t_.channels_step) {
        for (int64_t begin = 0; begin < line_; begin += t_.segment) {
          Pass(sample, picks, {line, Least(line + t_.channels_step, lines.end)},
               {begin, Least(begin + t_.segment, line_)});
        }
      }
    }
  }

 private:
  __aicore__ inline int64_t Shortest() const { return CeilDiv(grouped_.Block(), t_.words); }

  __aicore__ inline void Pass(int64_t sample, const Range& picks, const Range& lines,
                              const Range& segment) {
    const int64_t first_line = sample * lines_ + lines.begin;
    const LineSegments held(features_, line_, segment);
    Sync<HardEvent::V_MTE2>();
    held.Load(dma_, table_, first_line, lines.Size());
    if (lacks_tables_) BuildTables();
    Sync<HardEvent::MTE2_V>();
    held.PutZeros(table_, lines.Size());
    if (segment.begin > 0) Sync<HardEvent::MTE3_MTE2>();

    for (int64_t step = 0; step * t_.picks_step < picks.Size(); ++step) {
      const Range part = TileOf(step, picks.Size(), t_.picks_step, Shortest());
      const int64_t first = picks.begin + part.begin;
      const Runs runs =
          Runs(first_line * t_.picks + first, part.Size(), lines.Size(), t_.picks, t_.picks_step)
              .Scaled(t_.words);
      held.Offsets(offsets_, Positions(sample * t_.picks + first, part.Size()), runs.count);
      index_reader_.Release();
      const LocalTensor<uint8_t> gathered = writer_.Begin();
      held.Gather(gathered, step_, table_, lines.Size(), offsets_, runs.count);
      if (segment.begin > 0) {
        MergeBits(gathered, stored_reader_.Read(grouped_, runs), runs.Extent() * t_.word_bytes);
        stored_reader_.Release();
      }
      writer_.Write(grouped_, runs);
    }
  }

  // While the first lines load.
  __aicore__ inline void BuildTables() {
    StridedTable(pick_of_word_, offsets_, step_, 0, 0).Every(t_.words, sizeof(int32_t));
    StridedTable(word_of_pick_, offsets_, step_, 0, 1).Every(t_.words, 0);
    lacks_tables_ = false;
  }

  // Where in a line the words of these picks lie.
  __aicore__ inline LocalTensor<int32_t> Positions(int64_t first, int64_t count) {
    const LocalTensor<uint8_t> raw = index_reader_.Read(indices_, Runs(first, count));
    const LocalTensor<int32_t> indices =
        NarrowIndices(narrowed_, raw, t_.index_type, offsets_, count);
    if (t_.words == 1) return indices;
    Clip(narrowed_, indices, -1, static_cast<int32_t>(t_.points), count);
    Muls(narrowed_, narrowed_, static_cast<int32_t>(t_.words), count);
    Fence();
    GatherAll(offsets_, narrowed_, pick_of_word_, count * t_.words);
    Add(offsets_, offsets_, word_of_pick_, count * t_.words);
    Fence();
    return offsets_;
  }

  const Tiling& t_;
  Dma& dma_;
  int64_t lines_;  // Of a sample.
  int64_t line_;   // In words, as is `step_`.
  int64_t step_;
  Gm features_;
  Gm indices_;
  Gm grouped_;
  Reader index_reader_;
  Reader stored_reader_;
  Writer writer_;
  LocalTensor<uint8_t> table_;
  LocalTensor<int32_t> offsets_;
  LocalTensor<int32_t> narrowed_;
  LocalTensor<int32_t> pick_of_word_;
  LocalTensor<int32_t> word_of_pick_;
  bool lacks_tables_ = t_.words > 1;
};

}  // namespace ms_ops
