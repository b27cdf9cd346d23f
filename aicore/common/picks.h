// Gathers with one copy for each pick, which suits wide rows, and sources of any size.
#pragma once

#include "kernel.h"

namespace ms_ops {

// Reads indices of either type, in pieces so that little UB goes to staging them.
class IndexReader {
 public:
  __aicore__ inline explicit IndexReader(Dma& dma)
      : reader_(dma, kPiece * sizeof(int64_t)), scratch_(Allocate<int32_t>(kPiece)) {}

  // Every index outside [0, limit) becomes -1. `target` holds `count` rounded up to 32.
  __aicore__ inline void Read(const LocalTensor<int32_t>& target, const Gm& indices, int64_t offset,
                              int64_t count, int32_t limit) {
    for (int64_t done = 0; done < count; done += kPiece) {
      const int64_t size = Least(count - done, kPiece);
      const LocalTensor<int32_t> piece = target[done];
      const LocalTensor<uint8_t> raw = reader_.Read(indices, Runs(offset + done, size));
      // Clipped, only `limit` itself is left to move, and max(index + 1 - limit, 0) marks it.
      Clip(piece, NarrowIndices(piece, raw, indices.type, scratch_, size), -1, limit, size);
      reader_.Release();
      Adds(scratch_, piece, 1 - limit, size);
      Fence();
      Maxs(scratch_, scratch_, 0, size);
      Fence();
      Muls(scratch_, scratch_, -1 - limit, size);
      Fence();
      Add(piece, piece, scratch_, size);
      Fence();
    }
  }

 private:
  static constexpr int64_t kPiece = 512;

  Reader reader_;
  LocalTensor<int32_t> scratch_;
};

// Loads `first`, moved on by `index_step` elements per unit of each index, into consecutive slots;
// index -1 gives a slot of zeros. The scalar unit must be able to read `indices`.
//
// Starting a copy costs more than a short run does, and a copy of two runs may have any gap that is
// not negative. So a single run waits for a later pick with a higher index, to go with it.
__aicore__ inline LocalTensor<uint8_t> ReadPicks(Dma& dma, Reader& reader, const Gm& source,
                                                 const Runs& first, int64_t index_step,
                                                 const LocalTensor<int32_t>& indices, int64_t count,
                                                 int64_t slot_bytes) {
  constexpr int64_t kMostWaiting = 32;
  const int64_t room = first.rows == 1 ? kMostWaiting : 0, slot = slot_bytes / source.item_bytes;
  const LocalTensor<uint8_t> slots = reader.Begin();
  int32_t waiting_picks[kMostWaiting], waiting_indices[kMostWaiting];
  int64_t waiting = 0, missing = 0;
  for (int64_t next = 0; next < count || waiting > 0; ++next) {
    int64_t pick = next;
    int32_t index = next < count ? indices.GetValue(next) : INT32_MAX;
    Runs runs = first;
    if (index < 0) {
      ++missing;
      continue;
    }
    if (waiting > 0 && waiting_indices[waiting - 1] < index) {
      pick = waiting_picks[--waiting];
      if (next < count) {
        runs = Runs(first.offset, first.count, 2, (index - waiting_indices[waiting]) * index_step,
                    (next - pick) * slot);
      }
      index = waiting_indices[waiting];
    } else if (waiting < room) {
      waiting_picks[waiting] = pick;
      waiting_indices[waiting++] = index;
      continue;
    }
    runs.offset += index * index_step;
    dma.Load(slots[pick * slot_bytes], source, runs);
  }
  const LocalTensor<uint8_t> loaded = reader.Finish();
  for (int64_t pick = 0; missing > 0; ++pick) {
    if (indices.GetValue(pick) >= 0) continue;
    Duplicate(As<int32_t>(loaded[pick * slot_bytes]), 0, slot_bytes / 4);
    --missing;
  }
  Fence();
  return loaded;
}

}  // namespace ms_ops
