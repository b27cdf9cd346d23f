// The greedy walk over a suppression matrix, which is sequential: one core walks a scene.
//
// It takes the matrix a band at a time: the rows of `kBand` consecutive boxes. The band's square on
// the diagonal is loaded as bits, and the scalar unit settles which of its boxes are kept. Then the
// rest of each kept row streams through the vector unit, into a bit for each later box. Those bits
// live in the core's slab of the workspace, so UB limits nothing, and past the diagonal only kept
// rows are read.
#pragma once

#include "../common/bits.h"
#include "../common/box_layout.h"
#include "../common/kernel.h"

namespace ms_ops {

class GreedyWalk {
 public:
  static constexpr int64_t kBand = kPairColumns;

  // The matrix is int16 with 0 where a box suppresses another, or else words of bits with 1 there.
  // `reader` holds `kReadBytes`, and `writer` an eighth of that.
  static constexpr int64_t kReadBytes = 16384;
  __aicore__ inline GreedyWalk(Reader& reader, Writer& writer, const Gm& matrix, int64_t count,
                               GM_ADDR workspace)
      : reader_(reader),
        writer_(writer),
        matrix_(matrix),
        count_(count),
        packed_(matrix.type != kInt16),
        slab_(workspace + GetBlockIdx() * BytesOf(count), BytesOf(count), 1),
        square_(Allocate<uint16_t>(kBand * kBand / 16)),
        removed_(Allocate<uint16_t>(kReadBytes / 16)),
        entries_(Allocate<int16_t>(kReadBytes / 2)),
        bits_(Allocate<uint16_t>(kReadBytes / 32)),
        kept_(Allocate<int32_t>(kBand)) {}

  __aicore__ inline void Start(int64_t scene) {
    first_row_ = scene * count_;
    band_ = {0, 0};
    kept_count_ = 0;
    writer_.Fill(slab_, {0, BytesOf(count_)}, 0);
  }

  // Settles the next band, keeping at most `limit` of its boxes. False when none is left.
  __aicore__ inline bool Next(int64_t limit) {
    Sync<HardEvent::MTE3_MTE2>();
    if (band_.end == count_ || limit == 0) {
      PipeBarrier<PIPE_MTE3>();  // The next scene clears the slab.
      return false;
    }
    if (kept_count_ > 0) Spread();
    band_ = {band_.end, Least(band_.end + kBand, count_)};
    LoadSquare();
    Settle(limit);
    return true;
  }

  __aicore__ inline const Range& Band() const { return band_; }
  __aicore__ inline int64_t KeptCount() const { return kept_count_; }
  // A kept box's place in the band.
  __aicore__ inline int64_t Kept(int64_t index) const { return kept_.GetValue(index); }

 private:
  static constexpr int64_t kBandWords = kBand / kWordBits;

  __aicore__ inline static int64_t BytesOf(int64_t bits) { return PadTo(bits, kBand) / 8; }

  __aicore__ inline void LoadRemoved(const Range& columns) {
    const Runs runs(columns.begin / 8, BytesOf(columns.Size()));
    CopyBytes(removed_, reader_.Read(slab_, runs), runs.count);
    reader_.Release();
  }

  // Ors part of a row into `target`, or the same band of several rows.
  __aicore__ inline void Merge(const LocalTensor<uint16_t>& target, int64_t row, int64_t rows,
                               const Range& columns) {
    const int64_t per_item = packed_ ? 8 * matrix_.item_bytes : 1;
    const int64_t step = packed_ ? kBand : 16;
    const int64_t pitch = PadTo(count_, step) / per_item;
    const int64_t width = PadTo(columns.Size(), step) / per_item;
    const Runs runs((first_row_ + row) * pitch + columns.begin / per_item, width, rows, pitch,
                    width);
    const LocalTensor<uint8_t> raw = reader_.Read(matrix_, runs);
    if (!packed_) MarkZeros(As<int16_t>(raw), rows * width);
    Or(target, target, packed_ ? As<uint16_t>(raw) : bits_, rows * width * per_item / 16);
    Fence();
    reader_.Release();
  }

  // Compare takes no int16, so entries become the halves -4, 0 and 1.
  __aicore__ inline void MarkZeros(const LocalTensor<int16_t>& entries, int64_t count) {
    Clip<int16_t>(entries_, entries, -1, 1, count);
    Muls(entries_, entries_, static_cast<int16_t>(0x3c00), count);
    Fence();
    CompareScalar(As<uint8_t>(bits_), As<half>(entries_), static_cast<half>(0.0f), CMPMODE::EQ,
                  PadTo(count, 2 * kLanes));
    Fence();
  }

  __aicore__ inline void LoadSquare() {
    LoadRemoved(band_);
    ZeroBytes(square_, band_.Size() * kBand / 8);
    // Rows of int16 that are shorter than a band would not line up with the square's.
    const int64_t step = packed_ ? kBand : band_.Size() == kBand ? kReadBytes / 2 / kBand : 1;
    for (int64_t row = 0; row < band_.Size(); row += step) {
      Merge(square_[row * kBand / 16], band_.begin + row, Least(band_.Size() - row, step), band_);
    }
    Sync<HardEvent::V_S>();
  }

  __aicore__ inline void Settle(int64_t limit) {
    const Words square = As<uint64_t>(square_);
    uint64_t removed[kBandWords];
    for (int64_t word = 0; word < kBandWords; ++word) {
      removed[word] = As<uint64_t>(removed_).GetValue(word);
    }
    kept_count_ = 0;
    for (int32_t box = 0; box < band_.Size() && kept_count_ < limit; ++box) {
      if (removed[box / kWordBits] >> box % kWordBits & 1) continue;
      kept_.SetValue(kept_count_++, box);
      for (int64_t word = box / kWordBits; word < kBandWords; ++word) {
        removed[word] |= square.GetValue(box * kBandWords + word);
      }
    }
  }

  // Removes the later boxes that the band's kept ones suppress.
  __aicore__ inline void Spread() {
    const int64_t step = packed_ ? kReadBytes : kReadBytes / 2;
    for (int64_t first = band_.end; first < count_; first += step) {
      const Range columns = {first, Least(first + step, count_)};
      LoadRemoved(columns);
      for (int64_t index = 0; index < kept_count_; ++index) {
        Merge(removed_, band_.begin + Kept(index), 1, columns);
      }
      writer_.Items(slab_, Runs(first / 8, BytesOf(columns.Size())), removed_);
    }
    Sync<HardEvent::MTE3_MTE2>();
  }

  Reader& reader_;
  Writer& writer_;
  Gm matrix_;
  int64_t count_;
  bool packed_;
  Gm slab_;
  LocalTensor<uint16_t> square_;
  LocalTensor<uint16_t> removed_;
  LocalTensor<int16_t> entries_;
  LocalTensor<uint16_t> bits_;
  LocalTensor<int32_t> kept_;
  int64_t first_row_ = 0;
  Range band_ = {0, 0};
  int64_t kept_count_ = 0;
};

}  // namespace ms_ops
