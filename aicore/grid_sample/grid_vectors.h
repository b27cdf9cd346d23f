// Vector steps between a vector with one element for each point, and the points' channels. Those
// lie either in planes, one for each channel, or in rows, one for each point.
#pragma once

#include "../common/vector.h"
#include "grid_options.h"

namespace ms_ops {

// `kMask` works on the bits, since a weight of 0 would turn garbage or an infinity into NaN.
enum class Join { kMask, kMul, kMulAdd, kAddInts };

template <Join kJoin>
__aicore__ inline void JoinRepeats(const LocalTensor<float>& target, const LocalTensor<float>& a,
                                   const LocalTensor<float>& b, uint64_t lanes, int32_t repeats,
                                   const BinaryRepeatParams& strides) {
  if constexpr (kJoin == Join::kMask) {
    And(As<uint16_t>(target), As<uint16_t>(a), As<uint16_t>(b), 2 * lanes, repeats, strides);
  } else if constexpr (kJoin == Join::kMul) {
    Mul(target, a, b, lanes, repeats, strides);
  } else if constexpr (kJoin == Join::kMulAdd) {
    MulAddDst(target, a, b, lanes, repeats, strides);
  } else {
    Add(As<int32_t>(target), As<int32_t>(a), As<int32_t>(b), lanes, repeats, strides);
  }
}

// target[channel, point] = source[channel, point] joined with vector[point].
template <Join kJoin>
__aicore__ inline void JoinPlanes(const LocalTensor<float>& target,
                                  const LocalTensor<float>& source,
                                  const LocalTensor<float>& vector, int32_t channels,
                                  int32_t points) {
  if (points % kLanes == 0 && channels < points / kLanes) {
    for (int32_t at = 0; at < channels * points; at += points) {
      JoinRepeats<kJoin>(target[at], source[at], vector, kLanes, points / kLanes,
                         BinaryRepeatParams());
    }
  } else {
    const uint8_t plane = points / kGroupPoints;
    for (int32_t at = 0; at < points; at += kLanes) {
      JoinRepeats<kJoin>(target[at], source[at], vector[at], Least(points - at, kLanes), channels,
                         BinaryRepeatParams(1, 1, 1, plane, plane, 0));
    }
  }
  Fence();
}

// A row for each point, `stride` floats apart. With a stride of 0 all points share one.
struct Rows {
  __aicore__ inline Rows(const LocalTensor<float>& first, int32_t stride)
      : first(first), stride(stride) {}

  LocalTensor<float> first;
  int32_t stride;
};

// A block of copies of each point's element, for `JoinRows`.
__aicore__ inline void Spread(const LocalTensor<float>& spread, const LocalTensor<float>& vector,
                              int32_t points) {
  Brcb(spread, vector, points / kGroupPoints, BrcbRepeatParams(1, kGroupPoints));
  Fence();
}

// target[point, channel] = source[point, channel] joined with the point's element of `spread`.
// The points are whole groups.
template <Join kJoin>
__aicore__ inline void JoinRows(const Rows& target, const Rows& source,
                                const LocalTensor<float>& spread, int32_t channels,
                                int32_t points) {
  constexpr int32_t kMostRepeats = 255;
  const uint8_t to = target.stride / kSumLanes;
  const uint8_t from = source.stride / kSumLanes;
  if (channels == kSumLanes && Most(to, from) * kGroupPoints <= kMostRepeats) {
    // A row is one block, so a repeat takes a group of points.
    JoinRepeats<kJoin>(
        target.first, source.first, spread, kLanes, points / kGroupPoints,
        BinaryRepeatParams(to, from, 1, to * kGroupPoints, from * kGroupPoints, kGroupPoints));
    return Fence();
  }
  for (int32_t point = 0; point < points; point += kMostRepeats) {
    for (int32_t lane = 0; lane < channels; lane += kLanes) {
      JoinRepeats<kJoin>(target.first[point * target.stride + lane],
                         source.first[point * source.stride + lane], spread[point * kSumLanes],
                         Least(channels - lane, kLanes), Least(points - point, kMostRepeats),
                         BinaryRepeatParams(1, 1, 0, to, from, 1));
    }
  }
  Fence();
}

// Zeroes what follows the channels in each row's last block. The points are whole groups.
__aicore__ inline void ClearPastChannels(const Rows& rows, int32_t channels, int32_t points) {
  const int32_t odd = channels % kSumLanes;
  if (odd == 0) return;
  uint64_t past[2] = {(0xffULL << odd & 0xff) * 0x0101010101010101ULL, 0};
  Duplicate(rows.first[channels - odd], 0.0f, past, points / kGroupPoints, rows.stride / kSumLanes,
            rows.stride);
  Fence();
}

// Sets the words from `begin` up to `end`, which ends a block.
template <typename T>
__aicore__ inline void FillTail(const LocalTensor<T>& vector, int32_t begin, int32_t end,
                                int32_t word) {
  const LocalTensor<int32_t> words = As<int32_t>(vector);
  const int32_t whole = RoundUp(begin, kGroupPoints);
  if (begin < whole) {
    uint64_t lanes[2] = {0xffULL << begin % kGroupPoints & 0xff, 0};
    Duplicate(words[whole - kGroupPoints], word, lanes, 1, 1, kGroupPoints);
  }
  if (whole < end) Duplicate(words[whole], word, end - whole);
  Fence();
}

// All ones for each 0, and 0 for any other number.
__aicore__ inline void MarkZeros(const LocalTensor<int32_t>& numbers, int32_t count) {
  Clip(numbers, numbers, -1, 1, count);
  Mul(numbers, numbers, numbers, count);
  Fence();
  Adds(numbers, numbers, -1, count);
  Fence();
}

}  // namespace ms_ops
