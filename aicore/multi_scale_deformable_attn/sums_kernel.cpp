// The sums behind the gradient to the value of multi_scale_deformable_attn. For each tap of each
// sample, sums[pixel, head, :] += the tap's share * weight * grad[row, :].
//
// A unit of work is a range of one head's pixels, for a tile of channels: as a rule, a band of the
// lines of one level. Its core clears the range, goes through that head's samples of each level
// that the range meets, and adds their shares as grid_sample does. So each sum has one owner and
// one order, and no list of taps is ever stored. `value` is not read: it gives the sizes.
#include "../common/compact.h"
#include "../grid_sample/grid_adder.h"
#include "levels.h"
#include "samples.h"

namespace ms_ops {

template <typename Tiling>
class ValueSums {
 public:
  __aicore__ inline ValueSums(Dma& dma, const Tiling& t, const AttentionInputs& inputs,
                              GM_ADDR grad, GM_ADDR sums)
      : t_(t),
        grad_(grad, t.items * t.queries * t.heads * t.channels, t.value_type),
        sums_(sums),
        levels_(t, inputs.shapes, inputs.starts),
        tile_(dma, t, inputs,
              {t.items, {t.queries, t.queries_step}, {t.heads * t.samples, t.samples_step}}),
        patches_(LevelFilter(), tile_.length, false),
        compactor_(RoundUp(tile_.length, 8 * kLanes)),
        grads_(Allocate<float>(tile_.length * t.channels_tile)),
        reader_(dma, t.rows_step * t.channels_tile * grad_.item_bytes),
        writer_(dma, t.share_bytes),
        adder_(patches_, writer_, t.share_bytes) {}

  __aicore__ inline void Run() {
    for (int64_t unit = GetBlockIdx(); unit < t_.units; unit += GetBlockNum()) {
      item_ = unit;
      head_ = NextAxis(item_, t_.heads, 1).begin;
      channels_ = NextAxis(item_, t_.channels, t_.channels_tile);
      const int64_t part = NextAxis(item_, t_.parts, 1).begin;
      const Range owned = {Border(part), Border(part + 1)};
      if (owned.Size() == 0) continue;
      Aim({1, t_.pixels, 0});
      adder_.Clear({{owned, {0, 1}, {0, 1}}});
      for (int64_t level = 0; level < t_.levels; ++level) AddLevel(level, owned);
    }
  }

 private:
  // Where a part's pixels begin. Borders never fall, so the parts cover each pixel once even if the
  // levels leave gaps, overlap or are out of order.
  __aicore__ inline int64_t Border(int64_t part) const {
    if (part == 0) return 0;
    if (part == t_.parts) return t_.pixels;
    int64_t border = 0;
    for (int64_t index = 0; index < t_.levels && index * t_.bands <= part; ++index) {
      const Level level = levels_.At(index);
      const int64_t band = Least(part - index * t_.bands, t_.bands - 1);
      border = Most(border, level.start + level.height * band / t_.bands * level.width);
    }
    return border;
  }

  __aicore__ inline void Aim(const Level& level) {
    const int64_t lanes = RoundUp(t_.channels, kSumLanes);
    const int64_t origin =
        ((item_ * t_.pixels + level.start) * t_.heads + head_) * lanes + channels_.begin;
    adder_.Aim({sums_, origin, t_.heads * lanes,
                static_cast<int32_t>(RoundUp(channels_.Size(), kSumLanes)), level.width,
                level.height});
  }

  // What is owned of a level is at most three boxes: the end of a line, whole lines, and the start
  // of one.
  __aicore__ inline void AddLevel(int64_t index, const Range& owned) {
    const Level level = levels_.At(index);
    const int64_t end = Least(owned.end - level.start, level.Pixels());
    for (int64_t next = Most(owned.begin - level.start, 0); next < end;) {
      const int64_t x = next % level.width, y = next / level.width;
      const int64_t length = Least(level.width - x, end - next);
      const int64_t lines = length < level.width ? 1 : (end - next) / level.width;
      Aim(level);
      patches_.Resize(level.width, level.height);
      height_ = level.height;
      for (int64_t first = 0; first < t_.queries; first += t_.queries_step) {
        AddQueries(index, {first, Least(first + t_.queries_step, t_.queries)},
                   {{{x, x + length}, {y, y + lines}, {0, 1}}});
      }
      next += lines * length;
    }
  }

  __aicore__ inline void AddQueries(int64_t level, const Range& queries, const PixelBox& box) {
    const int64_t begin = head_ * t_.samples + level * t_.points, end = begin + t_.points;
    bool has_grads = false;
    for (int64_t first = begin; first < end; first += t_.samples_step) {
      const Range samples = {first, Least(first + t_.samples_step, end)};
      tile_.Read(item_, queries, samples);
      for (int32_t sample = 0; sample < samples.Size(); ++sample) {
        if (!MayReach(sample, queries.Size(), box.on[1])) continue;
        FillTail(tile_.Coordinates(sample), queries.Size(), tile_.length, kNanBits);
        patches_.Locate<Frame::kUnit>(tile_.Coordinates(sample), box);
        if (!patches_.AnyLeft()) continue;
        if (!has_grads) ReadGrads(queries);
        has_grads = true;
        patches_.Scale(tile_.Weights(sample));
        adder_.AddPoints(Rows(grads_, t_.channels_tile), queries.Size());
      }
    }
  }

  // Whether a sample of any query may reach some lines of the level. Neighbouring queries tend to
  // sample near each other, so this spares a band most of the locating.
  __aicore__ inline bool MayReach(int32_t sample, int64_t queries, const Range& lines) {
    // More than all rounding on the way from a coordinate to its position.
    constexpr float kSlack = 1e-5f;
    if (lines.Size() == height_) return true;
    const float height = height_, begin = static_cast<int32_t>(lines.begin),
                end = static_cast<int32_t>(lines.end);
    const LocalTensor<float> y = tile_.Coordinates(sample)[tile_.length];
    compactor_.Where(y, CMPMODE::GE, (begin - 0.5f) / height - kSlack, queries);
    compactor_.AndWhere(y, CMPMODE::LE, (end + 0.5f) / height + kSlack);
    return compactor_.Keep(tile_.scratch, y) > 0;
  }

  __aicore__ inline void ReadGrads(const Range& queries) {
    const int64_t row = (item_ * t_.queries + queries.begin) * t_.heads + head_;
    const Runs runs(row * t_.channels + channels_.begin, channels_.Size(), queries.Size(),
                    t_.heads * t_.channels, t_.channels_tile);
    ReadGradients(reader_, grads_, grad_, runs, t_.rows_step);
    ClearPastChannels(Rows(grads_, t_.channels_tile), channels_.Size(),
                      RoundUp(queries.Size(), kGroupPoints));
  }

  const Tiling& t_;
  Gm grad_;
  GM_ADDR sums_;
  Levels levels_;
  SampleTile tile_;
  GridPatches patches_;
  Compactor compactor_;
  LocalTensor<float> grads_;
  Reader reader_;
  Writer writer_;
  PatchAdder adder_;
  int64_t item_ = 0;
  int64_t head_ = 0;
  Range channels_ = {0, 0};
  int32_t height_ = 0;  // Of the level.
};

}  // namespace ms_ops

extern "C" __global__ __aicore__ void ms_ops_multi_scale_deformable_attn_sums(
    GM_ADDR value, GM_ADDR value_spatial_shapes, GM_ADDR value_level_start_index,
    GM_ADDR sampling_locations, GM_ADDR attention_weights, GM_ADDR grad, GM_ADDR sums,
    GM_ADDR workspace, GM_ADDR tiling) {
  MS_OPS_VECTOR_TASK();
  GET_TILING_DATA(t, tiling);
  const ms_ops::AttentionInputs inputs = {value, value_spatial_shapes, value_level_start_index,
                                          sampling_locations, attention_weights};
  ms_ops::Dma dma;
  ms_ops::ValueSums<decltype(t)>(dma, t, inputs, grad, sums).Run();
}
