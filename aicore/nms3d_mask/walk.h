// The greedy walk over a suppression matrix, which is sequential: one core walks a scene.
//
// It takes the matrix a band at a time: the rows of `kBand` consecutive boxes. The band's square on
// the diagonal is loaded as bits, and the scalar unit settles which of its boxes are kept; it reads
// only the rows that have a bit. Then the rest of the kept rows streams through the vector unit,
// many rows at once, into a bit for each later box. UB holds those bits for one stretch of columns.
// Any other stretches are in the core's part of the workspace, so UB limits nothing.
#pragma once

#include "../common/bits.h"
#include "../common/box_layout.h"
#include "../common/kernel.h"

namespace ms_ops {

// Use: `Start`; then, while `HasBand`, call `Settle`, `Spread`, and `NextKept` for each kept box.
class GreedyWalk {
 public:
  static constexpr int64_t kBand = kPairColumns;

  // The matrix is int16 with 0 where a box suppresses another, or else words of bits with 1 there.
  __aicore__ inline GreedyWalk(Dma& dma, const Gm& matrix, int64_t count, GM_ADDR workspace)
      : dma_(dma),
        reader_(dma, kReadBytes),
        matrix_(matrix),
        count_(count),
        packed_(matrix.type != kInt16),
        stored_(workspace + GetBlockIdx() * BytesOf(count), BytesOf(count), 1),
        square_(Allocate<uint16_t>(kBand * kBand / 16)),
        scratch_(Allocate<int16_t>(kBand * kBand / 16)),
        removed_(Allocate<uint16_t>(kStretch / 16)),
        bits_(Allocate<uint16_t>(kReadBytes / 32)),
        busy_(Allocate<uint16_t>(kBand / 16)) {}

  __aicore__ inline void Start(int64_t scene) {
    first_row_ = scene * count_;
    band_ = {0, 0};
    stretch_ = 0;
    ZeroBytes(removed_, kStretch / 8);
  }

  __aicore__ inline bool HasBand() const { return band_.end < count_; }
  __aicore__ inline Range NextBand() const { return {band_.end, Least(band_.end + kBand, count_)}; }

  // Moves on to the next band, and returns how many of its boxes are kept.
  __aicore__ inline int64_t Settle() {
    band_ = NextBand();
    LoadSquare();
    const Words square = As<uint64_t>(square_);
    const Words removed = As<uint64_t>(removed_[(band_.begin - stretch_) / 16]);
    for (int64_t word = 0; word < kBandWords; ++word) {
      const bool inside = word * kWordBits < band_.Size();
      kept_[word] = inside ? ~removed.GetValue(word) & Below(band_.Size() - word * kWordBits) : 0;
    }
    int64_t count = 0;
    for (int64_t word = 0; word < kBandWords; ++word) {
      uint64_t busy = As<uint64_t>(busy_).GetValue(word);
      while ((busy &= kept_[word]) != 0) {
        const int64_t bit = ScalarGetSFFValue<1>(busy);
        const int64_t row = (word * kWordBits + bit) * kBandWords;
        busy &= busy - 1;
        kept_[word] &= ~square.GetValue(row + word) | Below(bit + 1);
        for (int64_t later = word + 1; later < kBandWords; ++later) {
          kept_[later] &= ~square.GetValue(row + later);
        }
      }
      count += ScalarGetCountOfValue<1>(kept_[word]);
    }
    next_ = 0;
    return count;
  }

  // Removes the later boxes that the band's kept ones suppress. It ends on the next band's stretch.
  __aicore__ inline void Spread() {
    if (!HasBand()) return;
    for (int64_t first = (count_ - 1) / kStretch * kStretch; first + kStretch > band_.end;
         first -= kStretch) {
      Hold(first);
      SpreadOver({Most(first, band_.end), Least(first + kStretch, count_)});
    }
  }

  // The place in the band of each kept box in turn.
  __aicore__ inline int64_t NextKept() {
    next_ = Find<1>(next_) + 1;
    return next_ - 1;
  }

 private:
  static constexpr int64_t kBandWords = kBand / kWordBits;
  static constexpr int64_t kStretch = 16384;
  static constexpr int64_t kReadBytes = kStretch * sizeof(int16_t);

  __aicore__ inline static int64_t BytesOf(int64_t bits) { return RoundUp(bits, kBand) / 8; }
  __aicore__ inline static uint64_t Below(int64_t bit) {
    return bit >= kWordBits ? ~0ULL : (1ULL << bit) - 1;
  }

  // The first box of the band, from `place` on, whose bit of `kept_` is `kBit`; or else `kBand`.
  template <int kBit>
  __aicore__ inline int64_t Find(int64_t place) const {
    for (; place < kBand; place = (place / kWordBits + 1) * kWordBits) {
      const uint64_t word = kBit ? kept_[place / kWordBits] : ~kept_[place / kWordBits];
      const uint64_t rest = word >> place % kWordBits;
      if (rest != 0) return place + ScalarGetSFFValue<1>(rest);
    }
    return kBand;
  }

  // The bytes that these columns of a row take in UB, where rows are whole bands apart.
  __aicore__ inline int64_t RowBytes(int64_t columns) const {
    return BytesOf(columns) * (packed_ ? 1 : 16);
  }

  __aicore__ inline void LoadRows(const LocalTensor<uint8_t>& target, int64_t place, int64_t rows,
                                  const Range& columns) {
    const int64_t per_item = packed_ ? 32 : 1;
    const int64_t padding = packed_ ? kBand : 16;
    const int64_t pitch = RoundUp(count_, padding) / per_item;
    dma_.Load(target, matrix_,
              Runs((first_row_ + band_.begin + place) * pitch + columns.begin / per_item,
                   RoundUp(columns.Size(), padding) / per_item, rows, pitch,
                   RowBytes(columns.Size()) / matrix_.item_bytes));
  }

  // A bit for each entry that is 0. Compare takes no int16, so they become the halves -4, 0 and 1.
  __aicore__ inline static void MarkZeros(const LocalTensor<uint16_t>& bits,
                                          const LocalTensor<int16_t>& entries,
                                          const LocalTensor<int16_t>& scratch, int64_t count) {
    Clip<int16_t>(scratch, entries, -1, 1, count);
    Muls(scratch, scratch, static_cast<int16_t>(0x3c00), count);
    Fence();
    CompareScalar(As<uint8_t>(bits), As<half>(scratch), static_cast<half>(0.0f), CMPMODE::EQ,
                  RoundUp(count, 2 * kLanes));
    Fence();
  }

  // Waits for the rows that are being loaded, as bits. They stay until `reader_.Release`.
  __aicore__ inline LocalTensor<uint16_t> FinishRows(int64_t entries) {
    const LocalTensor<int16_t> raw = As<int16_t>(reader_.Finish());
    if (!packed_) MarkZeros(bits_, raw, raw, entries);
    return packed_ ? As<uint16_t>(raw) : bits_;
  }

  // Also sets a bit of `busy_` for each row of the square that has any.
  __aicore__ inline void LoadSquare() {
    constexpr int64_t kRowItems = kBand / 16;
    ZeroBytes(square_, kBand * kBand / 8);
    const int64_t step = packed_ ? kBand / 2 : kReadBytes / RowBytes(kBand);
    for (int64_t row = 0; row < band_.Size(); row += step) {
      const int64_t rows = Least(band_.Size() - row, step);
      LoadRows(reader_.Begin(), row, rows, band_);
      const LocalTensor<uint16_t> part = square_[row * kRowItems];
      Or(part, part, FinishRows(rows * kBand), CeilDiv(band_.Size(), 16), rows, {1, 1, 1, 1, 1, 1});
      Fence();
      reader_.Release();
    }
    // Each step leaves a bit for 16, so a row's 256 become one.
    MarkZeros(bits_, As<int16_t>(square_), scratch_, kBand * kRowItems);
    Not(bits_, bits_, kBand);
    Fence();
    MarkZeros(busy_, As<int16_t>(bits_), scratch_, kBand);
    Not(busy_, busy_, kRowItems);
    Fence();
    Sync<HardEvent::V_S>();
  }

  // Makes `removed_` the stretch from this column on. Only the first band finds one never stored.
  __aicore__ inline void Hold(int64_t first) {
    if (first == stretch_) return;
    Sync<HardEvent::V_MTE3>();
    dma_.Store(stored_, Runs(stretch_ / 8, BytesOf(Least(count_ - stretch_, kStretch))), removed_);
    Sync<HardEvent::MTE3_MTE2>();
    stretch_ = first;
    if (band_.begin > 0) {
      dma_.Load(removed_, stored_, Runs(first / 8, BytesOf(Least(count_ - first, kStretch))));
    }
    Sync<HardEvent::MTE2_V>();
    if (band_.begin == 0) ZeroBytes(removed_, kStretch / 8);
  }

  // Kept rows that follow each other take one copy. A buffer of rows is folded in halves by Or.
  __aicore__ inline void SpreadOver(const Range& columns) {
    const int64_t row_bytes = RowBytes(columns.Size());
    const int64_t row_items = BytesOf(columns.Size()) / sizeof(uint16_t);
    const int64_t room = kReadBytes / row_bytes;
    const LocalTensor<uint16_t> removed = removed_[(columns.begin - stretch_) / 16];
    for (int64_t place = Find<1>(0); place < kBand;) {
      const LocalTensor<uint8_t> buffer = reader_.Begin();
      int64_t rows = 0;
      while (place < kBand && rows < room) {
        const int64_t run = Least(Find<0>(place) - place, room - rows);
        LoadRows(buffer[rows * row_bytes], place, run, columns);
        rows += run;
        place = Find<1>(place + run);
      }
      const LocalTensor<uint16_t> bits = FinishRows(rows * row_items * 16);
      for (; rows > 1; rows -= rows / 2) {
        Or(bits, bits, bits[(rows - rows / 2) * row_items], rows / 2 * row_items);
        Fence();
      }
      Or(removed, removed, bits, CeilDiv(columns.Size(), 16));
      Fence();
      reader_.Release();
    }
  }

  Dma& dma_;
  Reader reader_;
  Gm matrix_;
  int64_t count_;
  bool packed_;
  Gm stored_;
  LocalTensor<uint16_t> square_;
  LocalTensor<int16_t> scratch_;
  LocalTensor<uint16_t> removed_;
  LocalTensor<uint16_t> bits_;
  LocalTensor<uint16_t> busy_;
  int64_t first_row_ = 0;
  int64_t stretch_ = 0;  // The first column of `removed_`.
  Range band_ = {0, 0};
  uint64_t kept_[kBandWords] = {};  // A bit for each box of the band.
  int64_t next_ = 0;
};

}  // namespace ms_ops
