// Copies between GM and UB of any length and GM alignment, on every chip.
//
// 310P moves only whole blocks. There a load is rounded up while that stays inside the tensor, and
// a store ends with a block shifted back over the run's own bytes. A load at a tensor's end is
// shifted back likewise. Only stored runs and whole tensors shorter than a block fall to the scalar
// unit.
#pragma once

#include "core.h"

namespace ms_ops {

// A tensor in GM, whose element type is known at run time.
struct Gm {
  __aicore__ inline Gm() {}
  __aicore__ inline Gm(GM_ADDR address, int64_t elements, int32_t type_code)
      : type(type_code), item_bytes(type_code & kItemBytesMask), size_bytes(elements * item_bytes) {
    bytes.SetGlobalBuffer(reinterpret_cast<__gm__ uint8_t*>(address), size_bytes);
  }

  // The elements in one block.
  __aicore__ inline int64_t Block() const { return kBlockBytes / item_bytes; }

  GlobalTensor<uint8_t> bytes;
  int32_t type = 0;
  int64_t item_bytes = 1;
  int64_t size_bytes = 0;
};

// `rows` runs of `count` elements, the first at element `offset` of a tensor. The strides count
// elements from one run's start to the next. In GM that may be any number; in UB it is whole
// blocks.
struct Runs {
  __aicore__ inline Runs(int64_t offset, int64_t count, int64_t rows = 1, int64_t gm_stride = 0,
                         int64_t ub_stride = 0)
      : offset(offset), count(count), rows(rows), gm_stride(gm_stride), ub_stride(ub_stride) {}

  __aicore__ inline bool Empty() const { return count == 0 || rows == 0; }
  // The elements of UB from the first run's start to the last one's end.
  __aicore__ inline int64_t Extent() const { return (rows - 1) * ub_stride + count; }
  __aicore__ inline Runs Scaled(int64_t by) const {
    return Runs(offset * by, count * by, rows, gm_stride * by, ub_stride * by);
  }
  // At most `limit` rows, from row `first` on.
  __aicore__ inline Runs Part(int64_t first, int64_t limit) const {
    return Runs(offset + first * gm_stride, count, Least(rows - first, limit), gm_stride,
                ub_stride);
  }

  int64_t offset;
  int64_t count;
  int64_t rows;
  int64_t gm_stride;
  int64_t ub_stride;
};

// Owns the pipe, so a kernel's entry makes exactly one, before anything else.
class Dma {
 public:
  __aicore__ inline Dma() {
#if __CCE_AICORE__ == 200
    tails_ = Allocate<uint8_t>(kTails * kBlockBytes);
    end_ = Allocate<uint8_t>(kBlockBytes);
    tail_offsets_ = Allocate<uint32_t>(kTailWords);
    for (uint32_t word = 0; word < kTailWords; ++word) tail_offsets_.SetValue(word, 2 * word);
    Sync<HardEvent::S_V>();
#endif
  }

  // Counts as MTE2 work. The rest of each run's last block in UB becomes garbage. On 310P it is
  // read from GM, as is the block that ends a tensor, so runs of a workspace that other cores are
  // writing must be whole blocks.
  template <typename T>
  __aicore__ inline void Load(const LocalTensor<T>& target, const Gm& source, const Runs& runs) {
    if (!runs.Empty()) LoadBytes(As<uint8_t>(target), source, runs.Scaled(source.item_bytes));
  }

  // Counts as MTE3 work, and writes exactly the runs. On 310P a run shorter than a block is slow,
  // and no other core may write to its 64-byte lines.
  template <typename T>
  __aicore__ inline void Store(const Gm& target, const Runs& runs, const LocalTensor<T>& source) {
    if (!runs.Empty()) StoreBytes(target, runs.Scaled(target.item_bytes), As<uint8_t>(source));
  }

 private:
  using Bytes = LocalTensor<uint8_t>;
  static constexpr int64_t kMaxRows = 4095;

  TPipe pipe_;

#if __CCE_AICORE__ != 200
  // How many rows one instruction can take: its gaps are unsigned and 32 bits wide.
  __aicore__ inline static int64_t RowsAtOnce(const Runs& runs) {
    const int64_t gap = runs.gm_stride - runs.count;
    return gap >= 0 && gap <= INT32_MAX && runs.ub_stride > 0 ? kMaxRows : 1;
  }

  __aicore__ inline static DataCopyExtParams Params(const Runs& runs, bool loading) {
    const uint32_t gm_gap = runs.rows > 1 ? runs.gm_stride - runs.count : 0;
    const uint32_t ub_gap = runs.rows > 1 ? (runs.ub_stride - runs.count) / kBlockBytes : 0;
    return DataCopyExtParams(runs.rows, runs.count, loading ? gm_gap : ub_gap,
                             loading ? ub_gap : gm_gap, 0);
  }

  __aicore__ inline void LoadBytes(const Bytes& target, const Gm& source, const Runs& runs) {
    const int64_t step = RowsAtOnce(runs);
    for (int64_t row = 0; row < runs.rows; row += step) {
      const Runs part = runs.Part(row, step);
      DataCopyPad(target[row * runs.ub_stride], source.bytes[part.offset], Params(part, true),
                  DataCopyPadExtParams<uint8_t>(false, 0, 0, 0));
    }
  }

  __aicore__ inline void StoreBytes(const Gm& target, const Runs& runs, const Bytes& source) {
    const int64_t step = RowsAtOnce(runs);
    for (int64_t row = 0; row < runs.rows; row += step) {
      const Runs part = runs.Part(row, step);
      DataCopyPad(target.bytes[part.offset], source[row * runs.ub_stride], Params(part, false));
    }
  }
#else
  static constexpr int64_t kTails = 64;
  static constexpr uint32_t kTailWords = kBlockBytes / 2;
  static constexpr int64_t kLineBytes = 64;

  // How many rows of `length` bytes one instruction can take: its gaps are 16 bits of blocks.
  __aicore__ inline static int64_t RowsAtOnce(const Runs& runs, int64_t length) {
    const int64_t gap = runs.gm_stride - length;
    const bool fits = gap >= 0 && gap % kBlockBytes == 0 && gap / kBlockBytes <= UINT16_MAX;
    return fits && runs.ub_stride > 0 ? kMaxRows : 1;
  }

  __aicore__ inline static DataCopyParams Params(const Runs& runs, int64_t length, bool loading) {
    const uint16_t gm_gap = runs.rows > 1 ? (runs.gm_stride - length) / kBlockBytes : 0;
    const uint16_t ub_gap = runs.rows > 1 ? (runs.ub_stride - length) / kBlockBytes : 0;
    return DataCopyParams(runs.rows, length / kBlockBytes, loading ? gm_gap : ub_gap,
                          loading ? ub_gap : gm_gap);
  }

  __aicore__ inline void LoadBytes(const Bytes& target, const Gm& source, const Runs& runs) {
    const int64_t length = RoundUp(runs.count, kBlockBytes);
    const int64_t step = RowsAtOnce(runs, length);
    for (int64_t row = 0; row < runs.rows;) {
      Runs part = runs.Part(row, step);
      if (part.offset + (part.rows - 1) * part.gm_stride + length > source.size_bytes) --part.rows;
      if (part.rows > 0) {
        DataCopy(target[row * runs.ub_stride], source.bytes[part.offset],
                 Params(part, length, true));
      } else {
        LoadTensorEnd(target[row * runs.ub_stride], source, part.offset, runs.count);
      }
      row += Most(part.rows, 1);
    }
  }

  __aicore__ inline void LoadTensorEnd(const Bytes& target, const Gm& source, int64_t offset,
                                       int64_t count) {
    const int64_t body = count / kBlockBytes * kBlockBytes;
    if (body > 0) DataCopy(target, source.bytes[offset], body);
    const int64_t last_block = source.size_bytes - kBlockBytes;
    if (last_block >= 0) DataCopy(end_, source.bytes[last_block], kBlockBytes);
    if (last_block >= 0 && source.item_bytes > 1) {
      Sync<HardEvent::MTE2_V>();
      Gather(As<uint16_t>(target[body]), As<uint16_t>(end_), tail_offsets_,
             offset + body - last_block, (count - body) / 2);
      Sync<HardEvent::V_MTE2>();
      return;
    }
    Sync<HardEvent::MTE2_S>();
    for (int64_t i = body; i < count; ++i) {
      target.SetValue(i, last_block >= 0 ? end_.GetValue(offset + i - last_block)
                                         : source.bytes.GetValue(offset + i));
    }
    Sync<HardEvent::S_MTE2>();
  }

  __aicore__ inline void StoreBytes(const Gm& target, const Runs& runs, const Bytes& source) {
    if (runs.count < kBlockBytes) return StoreShort(target, runs, source);
    const int64_t body = runs.count / kBlockBytes * kBlockBytes;
    const int64_t step = RowsAtOnce(runs, body);
    for (int64_t row = 0; row < runs.rows; row += step) {
      const Runs part = runs.Part(row, step);
      DataCopy(target.bytes[part.offset], source[row * runs.ub_stride], Params(part, body, false));
    }
    for (int64_t row = 0; body < runs.count && row < runs.rows; row += kTails) {
      StoreTails(target, runs.Part(row, kTails), source[row * runs.ub_stride]);
    }
  }

  // Stores the last 32 bytes of each run, which start off a block in UB and so are moved first.
  __aicore__ inline void StoreTails(const Gm& target, const Runs& runs, const Bytes& source) {
    const int64_t start = runs.count - kBlockBytes;
    if (start % 2 == 0) {
      Sync<HardEvent::MTE3_V>();
      for (int64_t row = 0; row < runs.rows; ++row) {
        Gather(As<uint16_t>(tails_[row * kBlockBytes]), As<uint16_t>(source[row * runs.ub_stride]),
               tail_offsets_, start, kTailWords);
      }
      Sync<HardEvent::V_MTE3>();
    } else {
      Sync<HardEvent::MTE3_S>();
      for (int64_t i = 0; i < runs.rows * kBlockBytes; ++i) {
        const int64_t row = i / kBlockBytes;
        tails_.SetValue(i, source.GetValue(row * runs.ub_stride + start + i % kBlockBytes));
      }
      Sync<HardEvent::S_MTE3>();
    }
    PipeBarrier<PIPE_MTE3>();
    for (int64_t row = 0; row < runs.rows; ++row) {
      DataCopy(target.bytes[runs.offset + row * runs.gm_stride + start], tails_[row * kBlockBytes],
               kBlockBytes);
    }
  }

  // The scalar cache is not coherent with DMA, so each line is written back before DMA resumes.
  // A flush covers a line only from the address that it is given.
  __aicore__ inline void StoreShort(const Gm& target, const Runs& runs, const Bytes& source) {
    GlobalTensor<uint8_t> bytes = target.bytes;
    Sync<HardEvent::MTE3_S>();
    for (int64_t row = 0; row < runs.rows; ++row) {
      for (int64_t i = 0; i < runs.count; ++i) {
        const int64_t at = runs.offset + row * runs.gm_stride + i;
        bytes.SetValue(at, source.GetValue(row * runs.ub_stride + i));
        if (i + 1 == runs.count || (at + 1) % kLineBytes == 0) {
          DataCacheCleanAndInvalid<uint8_t, CacheLine::SINGLE_CACHE_LINE>(
              bytes[at - at % kLineBytes]);
        }
      }
    }
    Sync<HardEvent::S_MTE3>();
  }

  Bytes tails_;
  Bytes end_;
  LocalTensor<uint32_t> tail_offsets_;
#endif
};

}  // namespace ms_ops
