// Spreads the gradient of each voxel over its points: float32 sums [points, channels rounded up to
// 8]. RoIs overlap, so a core owns points and not RoIs. It adds in UB, in the order of the RoIs,
// which makes every bit repeatable.
//
// A unit is a tile of points within one window of the census, and a tile of channels. The window's
// bits give the pairs of an RoI and a point in it. A batch of pairs finds its voxels in the lanes,
// and reads their rows of `grad` and of `routes`, which says who has a part of them: each channel's
// winner, or for a mean the voxel's tally. Empty voxels' rows are not read.
#pragma once

#include "../common/box_members.h"
#include "frame.h"

namespace ms_ops {

struct SpreadTensors {
  GM_ADDR pts;
  GM_ADDR members;
  GM_ADDR frames;
  GM_ADDR routes;
  GM_ADDR grad;
  GM_ADDR sums;
};

class Spreading {
 public:
  template <typename Tiling>
  __aicore__ inline Spreading(Dma& dma, const Tiling& t, const SpreadTensors& gm)
      : dma_(dma),
        grid_(t),
        rois_(t.rois),
        voxels_(t.voxels),
        channels_(t.channels),
        average_(t.average),
        pitch_(t.pitch),
        points_(gm.pts, t.points * kPointItems, t.point_type),
        frames_(gm.frames, t.rois * kFrameItems, kFloat32),
        routes_(gm.routes, t.rois * t.voxels * (t.average ? kTallyItems : t.channels), kInt32),
        grad_(gm.grad, t.rois * t.voxels * t.channels, t.grad_type),
        output_(gm.sums, t.points * RoundUp(t.channels, kSumLanes), kFloat32),
        reader_(dma, 2 * kStagedItems * sizeof(float)),
        writer_(dma, kSumItems * sizeof(float)),
        pool_(Allocate<float>(kPlanes * kPairs), kPairs),
        words_(dma, gm.members, t.rois, t.points),
        coordinates_(Allocate<float>(kWindowPoints * kPointItems)),
        planes_(Allocate<float>(kPairs * kPointItems)),
        frame_table_(Allocate<float>(kGroup * kFrameItems)),
        pairs_(Allocate<int32_t>(2 * kPairs)),
        shares_(Allocate<float>(kStagedItems)),
        misses_(Allocate<int32_t>(kStagedItems)),
        won_(Allocate<uint8_t>(kStagedItems / 8)),
        pair_of_element_(Allocate<int32_t>(kStagedItems)) {
    // Spare lanes of a batch gather the first point and frame, or an earlier batch's.
    ZeroBytes(pairs_, 2 * kPairs * sizeof(int32_t));
    Iota(shares_, 0.0f, kStagedItems);
    Quotient(shares_, shares_, AsFloat(pitch_), kStagedItems);
    Muls(shares_, shares_, 4.0f, kStagedItems);
    Fence();
    RoundToInt(pair_of_element_, shares_, kStagedItems);
  }

  __aicore__ inline void Sum(const Range& points, const Range& columns) {
    first_point_ = points.begin;
    columns_ = columns;
    reader_.Floats(coordinates_, points_, Runs(points.begin, points.Size()).Scaled(kPointItems));
    sums_ = As<float>(writer_.Begin());
    ZeroBytes(sums_, points.Size() * pitch_ * sizeof(float));
    // The tile's words of a window, for each of eight RoIs.
    const int64_t first_word = points.begin % kWindowPoints / kWordPoints;
    const uint64_t own = ((1ULL << CeilDiv(points.Size(), kWordPoints)) - 1) << first_word;
    for (group_ = 0; group_ < rois_; group_ += kGroup) {
      words_.Load(Runs(group_ * words_.row_words + points.begin / kWindowPoints * kWindowWords,
                       kWindowWords, Least(rois_ - group_, kGroup), words_.row_words, kWindowWords),
                  own * 0x0101010101010101ULL);
      for (int64_t count = 0; (count = FindPairs(first_word)) > 0;) AddPairs(count);
    }
    ClearPadding(points.Size());
    const int64_t lanes = RoundUp(channels_, kSumLanes);
    writer_.Write(output_, Runs(points.begin * lanes + columns.begin,
                                RoundUp(columns.Size(), kSumLanes), points.Size(), lanes, pitch_));
  }

  // An item of the frame of each pair's RoI.
  __aicore__ inline Vec operator[](int64_t item) const {
    Vec items(pool_);
    Gather(items.data, frame_table_, As<uint32_t>(pairs_[kPairs]), item * sizeof(float),
           pool_.Count());
    Fence();
    return items;
  }

 private:
  // The RoIs whose bits and frames are in UB together, and the most pairs of a batch.
  static constexpr int64_t kGroup = OccupiedWords::kMost / kWindowWords;
  static constexpr int64_t kPairs = 256;
  static constexpr int64_t kPlanes = 10;
  static constexpr int64_t kStagedItems = 2048;
  static constexpr int32_t kFrameBytes = kFrameItems * sizeof(float);

  // Leaves each pair's point within the tile in `pairs_`, and then the offset of its frame.
  __aicore__ inline int64_t FindPairs(int64_t first_word) {
    Sync<HardEvent::V_S>();
    int64_t count = 0;
    uint32_t word = 0;
    for (int64_t place = 0; count + kWordPoints <= kPairs && words_.Next(place, word);) {
      const int32_t first = (place % kWindowWords - first_word) * kWordPoints;
      for (; word != 0; word &= word - 1, ++count) {
        pairs_.SetValue(count, static_cast<int32_t>(first + ScalarGetSFFValue<1>(word)));
        pairs_.SetValue(kPairs + count, static_cast<int32_t>(place / kWindowWords * kFrameBytes));
      }
    }
    Sync<HardEvent::S_V>();
    return count;
  }

  __aicore__ inline void AddPairs(int64_t count) {
    if (framed_group_ != group_) {
      framed_group_ = group_;
      dma_.Load(frame_table_, frames_,
                Runs(group_, Least(rois_ - group_, kGroup)).Scaled(kFrameItems));
      Sync<HardEvent::MTE2_V>();
    }
    pool_.Use(count);
    const Vec offsets(pool_);
    Muls(offsets.Ints(), pairs_, static_cast<int32_t>(kPointItems * sizeof(float)), pool_.Count());
    Fence();
    for (int64_t axis = 0; axis < kPointItems; ++axis) {
      Gather(planes_[axis * kPairs], coordinates_, As<uint32_t>(offsets.data), axis * sizeof(float),
             pool_.Count());
    }
    Fence();
    const Vec voxels = VoxelsOf(pool_, planes_, kPairs, *this, grid_);
    Sync<HardEvent::V_S>();
    const int64_t step = kStagedItems / pitch_;
    for (int64_t first = 0; first < count; first += step) {
      const Range pairs = {first, Least(first + step, count)};
      const LocalTensor<int32_t> routes = LoadRows(pairs, voxels.Ints());
      average_ ? ShareEqually(pairs, routes) : GiveToWinners(pairs, routes);
      reader_.Release();
    }
  }

  // Leaves the pairs' rows of `grad` in `shares_`, and returns those of `routes` in the reader.
  __aicore__ inline LocalTensor<int32_t> LoadRows(const Range& pairs,
                                                  const LocalTensor<int32_t>& voxels) {
    constexpr int64_t kRoutes = kStagedItems * sizeof(float);
    const LocalTensor<uint8_t> raw = reader_.Begin();
    for (int64_t pair = pairs.begin; pair < pairs.end; ++pair) {
      const int64_t roi = group_ + pairs_.GetValue(kPairs + pair) / kFrameBytes;
      const int64_t row = roi * voxels_ + voxels.GetValue(pair);
      const int64_t slot = (pair - pairs.begin) * pitch_;
      const Runs runs(row * channels_ + columns_.begin, columns_.Size());
      dma_.Load(raw[slot * grad_.item_bytes], grad_, runs);
      dma_.Load(raw[kRoutes + slot * sizeof(int32_t)], routes_,
                average_ ? Runs(row * kTallyItems, kTallyItems) : runs);
    }
    const LocalTensor<uint8_t> loaded = reader_.Finish();
    Widen(shares_, loaded, grad_.type, pairs.Size() * pitch_);
    return As<int32_t>(loaded[kRoutes]);
  }

  __aicore__ inline void ShareEqually(const Range& pairs, const LocalTensor<int32_t>& tallies) {
    Sync<HardEvent::V_S>();
    for (int64_t index = 0; index < pairs.Size(); ++index) {
      const int32_t point = pairs_.GetValue(pairs.begin + index);
      const int32_t pooled = tallies.GetValue(index * pitch_ + kTallyCount);
      if (pooled == 0 || first_point_ + point > tallies.GetValue(index * pitch_ + kTallyLast))
        continue;
      Axpy(sums_[point * pitch_], shares_[index * pitch_], 1.0f / AsFloat(pooled), columns_.Size());
      Fence();
    }
  }

  __aicore__ inline void GiveToWinners(const Range& pairs, const LocalTensor<int32_t>& winners) {
    const int64_t elements = pairs.Size() * pitch_;
    Gather(misses_, pairs_, As<uint32_t>(pair_of_element_), pairs.begin * sizeof(int32_t),
           elements);
    Fence();
    Sub(misses_, winners, misses_, elements);
    Fence();
    Adds(misses_, misses_, static_cast<int32_t>(-first_point_), elements);
    Fence();
    IntToFloat(As<float>(misses_), misses_, elements);
    CompareScalar(won_, As<float>(misses_), 0.0f, CMPMODE::EQ, RoundUp(elements, kLanes));
    Fence();
    Select(shares_, won_, shares_, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, elements);
    Fence();
    // Points that follow each other share a call.
    int32_t first = pairs_.GetValue(pairs.begin);
    for (int64_t done = 0, index = 1; done < pairs.Size(); ++index) {
      const int32_t point = index < pairs.Size() ? pairs_.GetValue(pairs.begin + index) : -1;
      if (point == first + index - done) continue;
      const LocalTensor<float> sums = sums_[first * pitch_];
      Add(sums, sums, shares_[done * pitch_], (index - done) * pitch_);
      Fence();
      first = point;
      done = index;
    }
  }

  // Those calls run over the lanes past the last channel too.
  __aicore__ inline void ClearPadding(int64_t rows) {
    constexpr int64_t kRepeats = 128;
    const int64_t used = columns_.Size() % kSumLanes;
    uint64_t lanes[2] = {0xffULL >> used << used, 0};
    for (int64_t row = 0; used > 0 && row < rows; row += kRepeats) {
      Duplicate(sums_[row * pitch_ + columns_.Size() - used], 0.0f, lanes,
                Least(rows - row, kRepeats), 1, pitch_ / kSumLanes);
    }
  }

  Dma& dma_;
  Grid grid_;
  int64_t rois_;
  int64_t voxels_;
  int64_t channels_;
  bool average_;
  int64_t pitch_;
  Gm points_;
  Gm frames_;
  Gm routes_;
  Gm grad_;
  Gm output_;
  Reader reader_;
  Writer writer_;
  mutable Pool pool_;
  OccupiedWords words_;
  LocalTensor<float> coordinates_;  // Of the tile's points, as they lie in GM.
  LocalTensor<float> planes_;       // Of the batch's pairs, by axis.
  LocalTensor<float> frame_table_;
  LocalTensor<int32_t> pairs_;
  LocalTensor<float> shares_;
  LocalTensor<int32_t> misses_;
  LocalTensor<uint8_t> won_;
  LocalTensor<int32_t> pair_of_element_;  // Gather offsets that repeat a value along each row.
  LocalTensor<float> sums_;
  int64_t first_point_ = 0;
  Range columns_ = {0, 0};
  int64_t group_ = 0;  // Its first RoI.
  int64_t framed_group_ = -1;
};

// Units are dealt like cards, since a scanner gives an RoI's points in a few runs.
template <typename Tiling>
__aicore__ inline void Spread(const Tiling& t, const SpreadTensors& tensors) {
  Dma dma;
  Spreading spreading(dma, t, tensors);
  for (int64_t unit = GetBlockIdx(); unit < t.units; unit += GetBlockNum()) {
    int64_t rest = unit;
    const Range points = NextAxis(rest, t.points, t.points_tile);
    spreading.Sum(points, NextAxis(rest, t.channels, t.channels_tile));
  }
}

}  // namespace ms_ops
