// The sums behind the gradient to grid_sample's input.
//
// A unit of work is a region of one sample's pixels (grid_regions.h), for a tile of channels. Its
// core clears the region, scans the whole grid for the points that reach it, and adds their shares
// of each patch by an atomic copy, in the grid's order. No other core touches those bytes. Where
// many points have the same patch, their shares are first added up in UB.
#pragma once

#include "../common/kernel.h"
#include "grid_hits.h"
#include "grid_regions.h"
#include "grid_spare.h"

namespace ms_ops {

template <typename Tiling>
class GridSums {
 public:
  __aicore__ inline GridSums(Dma& dma, const Tiling& t, GM_ADDR grid, GM_ADDR grad, GM_ADDR sums,
                             const SpareRows& spare)
      : t_(t),
        pixel_(RoundUp(t.channels, kSumLanes)),
        sums_(sums),
        spare_(spare),
        scratch_(Allocate<float>(t.held_points * t.summed_tile)),
        spread_(Allocate<float>(t.held_points * kSumLanes)),
        marks_(Allocate<int32_t>(t.held_points)),
        scan_(dma, t, grid),
        hits_(dma, t, grad, scratch_),
        patches_(t, t.held_points, false),
        writer_(dma, t.share_bytes) {}

  __aicore__ inline void Run() {
    const int64_t pixels = PixelBox::Whole(t_).Pixels();
    const bool any = t_.channels > 0 && pixels > 0;
    if (t_.units > 0 && GetBlockIdx() == 0) {
      const Range idle = {any ? Least(t_.batch * t_.regions, spare_.count) : 0, spare_.count};
      writer_.Fill(spare_.rows, {idle.begin * pixel_, idle.end * pixel_}, 0);
      spare_.Record(writer_, idle, -1);
    }
    // From the last core back, since the first ones have the most of the gradient to the grid.
    const int64_t units = any ? t_.units / t_.parts * t_.regions : 0;
    for (int64_t unit = GetBlockNum() - 1 - GetBlockIdx(); unit < units; unit += GetBlockNum()) {
      int64_t sample = unit / t_.regions;
      const Range channels = NextAxis(sample, t_.channels, t_.summed_tile);
      const Region region = RegionFinder<Tiling>(t_, scan_).Find(sample, unit % t_.regions);
      box_ = region.box;
      lanes_ = RoundUp(channels.Size(), kSumLanes);
      Aim(sample, sample * t_.regions + unit % t_.regions, channels.begin, region.slice > 0);
      if (box_.Pixels() == 0) continue;
      hits_.Begin(sample, channels);
      Clear();
      Scan(sample, region);
    }
  }

 private:
  // The first slice of a pixel goes to `sums` like any region, and each other to its spare row.
  __aicore__ inline void Aim(int64_t sample, int64_t row, int64_t channel, bool spare) {
    const int64_t first = sample * PixelBox::Whole(t_).Pixels();
    const int64_t corner =
        (box_.on[2].begin * t_.height + box_.on[1].begin) * t_.width + box_.on[0].begin;
    target_.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(spare ? spare_.address : sums_));
    origin_ = (spare ? row - corner : first) * pixel_ + channel;
    if (spare_.count == 0) return;
    const int64_t start = row * pixel_ + channel;
    if (!spare) writer_.Fill(spare_.rows, {start, start + lanes_}, 0);
    if (channel == 0) spare_.Record(writer_, {row, row + 1}, spare ? first + corner : -1);
  }

  __aicore__ inline void Clear() {
    const int64_t room = t_.share_bytes / sizeof(float) / lanes_;
    ZeroBytes(writer_.Begin(), Least(room, box_.Pixels()) * lanes_ * sizeof(float));
    const LocalTensor<float> zeros = As<float>(writer_.Finish());
    // As many whole lines at a time as there are zeros for, or else parts of one.
    const int64_t length = Least(box_.on[0].Size(), room);
    const int64_t lines = room / length;
    for (int64_t z = box_.on[2].begin; z < box_.on[2].end; ++z) {
      for (int64_t y = box_.on[1].begin; y < box_.on[1].end; y += lines) {
        for (int64_t x = box_.on[0].begin; x < box_.on[0].end; x += length) {
          Store((z * t_.height + y) * t_.width + x, Least(length, box_.on[0].end - x),
                Least(lines, box_.on[1].end - y), zeros);
        }
      }
    }
    writer_.Release();
    PipeBarrier<PIPE_MTE3>();
  }

  // Slices take short stretches of the grid in turn, since a crowd may fill only part of it.
  __aicore__ inline void Scan(int64_t sample, const Region& region) {
    const int64_t first = sample * t_.points;
    const int64_t share = region.slices == 1 ? t_.points : CeilDiv(t_.points, 2 * region.slices);
    const int64_t length = Least(share, t_.scan_points);
    int64_t start = region.slice * length;
    if (start < t_.points) scan_.Request(first + start, Least(t_.points - start, length));
    for (; start < t_.points; start += region.slices * length) {
      const int64_t next = start + region.slices * length;
      const bool last = next >= t_.points;
      scan_.Take(Least(t_.points - start, length));
      if (!last) scan_.Request(first + next, Least(t_.points - next, length));
      const int32_t found = scan_.Find(box_);
      for (int32_t taken = 0; taken < found || (last && hits_.Count() > 0);) {
        const int32_t count = Least(found - taken, hits_.Room());
        if (count > 0) hits_.Add(scan_, start, {taken, taken + count});
        taken += count;
        if (hits_.Room() == 0 || (last && taken == found)) AddHits();
      }
    }
  }

  __aicore__ inline void AddHits() {
    const int32_t count = hits_.Count();
    hits_.Finish();
    patches_.Locate(hits_.Coordinates(), box_);
    Sync<HardEvent::V_S>();
    if (!AddCrowds(count)) return;
    const int32_t patch = patches_.Taps() * lanes_;
    const int32_t step = t_.share_bytes / sizeof(float) / patch / kGroupPoints * kGroupPoints;
    for (int32_t first = 0; first < count; first += step) {
      const int32_t points = Least(step, count - first);
      LocalTensor<float> shares = As<float>(writer_.Begin());
      for (int32_t tap = 0; tap < patches_.Taps(); ++tap) {
        Share(Rows(shares[tap * lanes_], patch), tap, first, points, false);
      }
      shares = As<float>(writer_.Finish());
      SetAtomicAdd<float>();
      for (int32_t point = 0; point < points; ++point) {
        const int64_t corner = patches_.Corner(first + point);
        if (corner >= 0) AddPatch(corner, shares[point * patch]);
      }
      SetAtomicNone();
      writer_.Release();
    }
  }

  // Adds the points of each patch that recurs among a few evenly spaced ones, and takes them out of
  // `patches_`. Returns whether any point is left.
  __aicore__ inline bool AddCrowds(int32_t count) {
    constexpr int32_t kLooks = 16;
    constexpr int32_t kCrowded = 3;
    if (count < 4 * kLooks) return true;
    int64_t corners[kLooks];
    for (int32_t look = 0; look < kLooks; ++look) {
      // Shifted by up to a stride, so as not to keep to one place in the groups.
      corners[look] = patches_.Corner(look * count / kLooks + look % (count / kLooks));
    }
    bool any = false;
    for (int32_t look = 0; look < kLooks; ++look) {
      const int64_t corner = corners[look];
      int32_t same = 1;
      for (int32_t other = look + 1; corner >= 0 && other < kLooks; ++other) {
        if (corners[other] != corner) continue;
        corners[other] = -1;
        ++same;
      }
      if (same < kCrowded) continue;
      AddCrowd(corner, count);
      any = true;
    }
    return !any || patches_.AnyLeft();
  }

  __aicore__ inline void AddCrowd(int64_t corner, int32_t count) {
    patches_.TakeAt(marks_, corner);
    const LocalTensor<float> totals = As<float>(writer_.Begin());
    for (int32_t tap = 0; tap < patches_.Taps(); ++tap) {
      Share(Rows(scratch_, lanes_), tap, 0, count, true);
      FoldRows(scratch_, count, lanes_);
      CopyBytes(totals[tap * lanes_], scratch_, lanes_ * sizeof(float));
    }
    const LocalTensor<float> finished = As<float>(writer_.Finish());
    SetAtomicAdd<float>();
    AddPatch(corner, finished);
    SetAtomicNone();
    writer_.Release();
  }

  // Each point's gradient times its weight for a tap, or zeros if it does not use the tap.
  __aicore__ inline void Share(const Rows& shares, int32_t tap, int32_t first, int32_t points,
                               bool only_marked) {
    patches_.Choose(tap, first, points);
    Spread(spread_, patches_.Weights(), points);
    JoinRows<Join::kMul>(shares, hits_.Gradients(first), spread_, lanes_, points);
    const LocalTensor<int32_t> used = As<int32_t>(patches_.Used());
    if (only_marked) AndWords(used, used, marks_, points);
    Spread(spread_, As<float>(used), points);
    JoinRows<Join::kMask>(shares, shares, spread_, lanes_, points);
  }

  __aicore__ inline void AddPatch(int64_t corner, const LocalTensor<float>& shares) {
    const int32_t slice = patches_.Span(0) * patches_.Span(1) * lanes_;
    for (int64_t z = 0; z < patches_.Span(2); ++z) {
      Store(corner + z * t_.height * t_.width, patches_.Span(0), patches_.Span(1),
            shares[z * slice]);
    }
  }

  // Stores this unit's lanes of `lines` lines of `length` pixels, which adjoin in UB. A copy's rows
  // are those lines if a pixel has no other lanes, and else the pixels of one line.
  __aicore__ inline void Store(int64_t corner, int32_t length, int32_t lines,
                               const LocalTensor<float>& source) {
    const bool whole = lanes_ == pixel_;
    const int64_t line = t_.width * pixel_;
    const int32_t row = whole ? length * lanes_ : lanes_;
    const int64_t gap = ((whole ? line : pixel_) - row) / kSumLanes;
    const int32_t rows = whole ? lines : length;
    // The gap between a copy's rows has 16 bits.
    const int32_t at_once = gap <= UINT16_MAX ? rows : 1;
    const DataCopyParams params(at_once, row / kSumLanes, 0, at_once > 1 ? gap : 0);
    for (int32_t y = 0; y < (whole ? 1 : lines); ++y) {
      for (int32_t done = 0; done < rows; done += at_once) {
        DataCopy(target_[origin_ + corner * pixel_ + y * line + done * (whole ? line : pixel_)],
                 source[(y * rows + done) * row], params);
      }
    }
  }

  const Tiling& t_;
  int64_t pixel_;  // The floats of one in `sums`.
  GM_ADDR sums_;
  SpareRows spare_;
  LocalTensor<float> scratch_;
  LocalTensor<float> spread_;
  LocalTensor<int32_t> marks_;
  GridScan<Tiling> scan_;
  GridHits<Tiling> hits_;
  GridPatches patches_;
  Writer writer_;
  PixelBox box_ = {};
  GlobalTensor<float> target_;
  int64_t origin_ = 0;  // Where this unit's channels of its sample's first pixel would be there.
  int32_t lanes_ = 0;
};

}  // namespace ms_ops
