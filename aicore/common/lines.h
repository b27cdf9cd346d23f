// Gathers from lines of a tensor that are held in UB. A line too long for that passes through in
// segments: an index outside the segment gives zeros, so the results of all can be ORed together.
#pragma once

#include "kernel.h"

namespace ms_ops {

// The same segment of several lines. In UB each ends with a zero and begins after one, and that is
// where the indices outside it are sent.
class LineSegments {
 public:
  __aicore__ inline LineSegments(const Gm& source, int64_t line, const Range& segment)
      : source_(source),
        line_(line),
        segment_(segment),
        slot_bytes_(SlotBytes(segment.Size(), source.item_bytes)) {}

  __aicore__ inline static int64_t Bytes(int64_t lines, int64_t length, int64_t item_bytes) {
    return kBlockBytes + lines * SlotBytes(length, item_bytes);
  }

  __aicore__ inline void Load(Dma& dma, const LocalTensor<uint8_t>& buffer, int64_t first_line,
                              int64_t lines) const {
    dma.Load(buffer[kBlockBytes], source_,
             Runs(first_line * line_ + segment_.begin, segment_.Size(), lines, line_,
                  slot_bytes_ / source_.item_bytes));
  }

  // Once the load has arrived.
  __aicore__ inline void PutZeros(const LocalTensor<uint8_t>& buffer, int64_t lines) const {
    constexpr uint64_t kBlock = 0xffff;
    const int64_t taken = segment_.Size() * source_.item_bytes % kBlockBytes / sizeof(uint16_t);
    uint64_t rest[2] = {kBlock << taken & kBlock, 0};
    Duplicate(As<int32_t>(buffer), 0, kSumLanes);
    for (int64_t line = 1; line <= lines; ++line) {
      Duplicate(As<uint16_t>(buffer[line * slot_bytes_]), static_cast<uint16_t>(0), rest, 1, 1, 8);
    }
    Fence();
  }

  // From positions in the whole line, of any value, to what `Gather` takes. May work in place.
  __aicore__ inline void Offsets(const LocalTensor<int32_t>& offsets,
                                 const LocalTensor<int32_t>& positions, int64_t count) const {
    Adds(offsets, positions, static_cast<int32_t>(1 - segment_.begin), count);
    Fence();
    Clip(offsets, offsets, 0, static_cast<int32_t>(segment_.Size() + 1), count);
    Muls(offsets, offsets, static_cast<int32_t>(source_.item_bytes), count);
    Fence();
  }

  // A row of the target, `pitch` elements long, for each line.
  __aicore__ inline void Gather(const LocalTensor<uint8_t>& target, int64_t pitch,
                                const LocalTensor<uint8_t>& buffer, int64_t lines,
                                const LocalTensor<int32_t>& offsets, int64_t count) const {
    const int64_t item_bytes = source_.item_bytes;
    for (int64_t line = 0; line < lines; ++line) {
      GatherItems(target[line * pitch * item_bytes], buffer[line * slot_bytes_], item_bytes,
                  offsets, count, kBlockBytes - item_bytes);
    }
  }

 private:
  __aicore__ inline static int64_t SlotBytes(int64_t length, int64_t item_bytes) {
    return RoundUp((length + 1) * item_bytes, kBlockBytes);
  }

  const Gm& source_;
  int64_t line_;
  Range segment_;
  int64_t slot_bytes_;
};

// Adds the results of one segment to those of others.
__aicore__ inline void MergeBits(const LocalTensor<uint8_t>& target,
                                 const LocalTensor<uint8_t>& source, int64_t bytes) {
  Or(As<uint16_t>(target), As<uint16_t>(target), As<uint16_t>(source), bytes / sizeof(uint16_t));
  Fence();
}

}  // namespace ms_ops
