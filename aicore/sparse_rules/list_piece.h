// A piece of a list in UB, in which the vector unit looks up many keys at once by bisection.
#pragma once

#include "../common/compact.h"
#include "../common/masks.h"
#include "../common/site_list.h"

namespace ms_ops {

// A key, or what an offset adds to one.
struct Key {
  int64_t digits[kMostSiteAxes];
};

class ListPiece {
 public:
  using Words = LocalTensor<int32_t>;

  // The most keys that are looked up at once.
  static constexpr int64_t kKeys = 1408;
  static constexpr int64_t kMemoryWords = 22 * 1024;

  __aicore__ inline ListPiece(Dma& dma, const SiteList& list)
      : dma_(dma),
        list_(list),
        pitch_(kMemoryWords / (list.Planes() + 1) / kLanes * kLanes),
        packer_(pitch_),
        memory_(Allocate<int32_t>(kMemoryWords)),
        wanted_(Allocate<int32_t>(kMostSiteAxes * kKeys)),
        at_(Allocate<int32_t>(kKeys)),
        entries_(Allocate<int32_t>(kKeys)),
        scratch_(Allocate<int32_t>(kKeys)),
        bits_(Allocate<uint8_t>(pitch_ / 8)),
        more_bits_(Allocate<uint8_t>(pitch_ / 8)) {}

  // The most places in a piece.
  __aicore__ inline int64_t Room() const { return pitch_ - kLanes; }
  // The caller's between pieces.
  __aicore__ inline const Words& Memory() const { return memory_; }
  // For the caller to fill before `Seek`.
  __aicore__ inline Words Wanted(int64_t digit) const { return wanted_[digit * kKeys]; }

  // Says that the wanted keys will lie from `low` to `high`. The top digits that those two share
  // then choose a piece's entries, and no search compares them. Returns how many digits are left.
  __aicore__ inline int64_t Narrow(const Key& low, const Key& high) {
    shared_ = low;
    digits_ = list_.digits;
    while (digits_ > 1 && low.digits[digits_ - 1] == high.digits[digits_ - 1]) --digits_;
    return digits_;
  }

  // Keeps the first of equal keys, and no dropped one. Returns whether any is left.
  __aicore__ inline bool Load(int64_t first, int64_t count) {
    // Packing moves each plane into the room of an earlier one.
    LoadNow(dma_, Plane(1), list_.words, list_.At(first, count, pitch_));
    MarkWhere(bits_, As<float>(Plane(list_.MarkPlane() + 1)), CMPMODE::GT, 0.0f, count);
    for (int64_t digit = digits_; digit < list_.digits; ++digit) {
      const int32_t shared = shared_.digits[digit];
      CompareScalar(more_bits_, Plane(digit + 1), shared, CMPMODE::EQ, RoundUp(count, kLanes));
      Fence();
      AndBits(bits_, more_bits_, count);
    }
    for (int64_t plane = 0; plane <= digits_; ++plane) {
      const int64_t source = plane < digits_ ? plane : list_.RowPlane();
      size_ = packer_.Pack(Plane(plane), Plane(source + 1), bits_, count);
    }
    if (size_ == 0) return false;
    Adds(Plane(digits_), Plane(digits_), 1, size_);
    // A last entry that equals no key, for those that lie past all the others.
    Sync<HardEvent::V_S>();
    for (int64_t plane = 0; plane <= digits_; ++plane) {
      Plane(plane).SetValue(size_, INT32_MIN);
    }
    Sync<HardEvent::S_V>();
    return true;
  }

  // Finds the first entry that is not below each wanted key.
  __aicore__ inline void Seek(int64_t keys) {
    keys_ = keys;
    ZeroBytes(at_, keys * 4);
    for (int32_t left = size_ + 1; left > 1; left -= left / 2) {
      const int32_t half = left / 2;
      // Subtracts the key from the entry. The last borrow is -1 where the entry is lower.
      for (int64_t digit = 0; digit < digits_; ++digit) {
        GatherAll(entries_, Plane(digit), at_, keys, (half - 1) * 4);
        Sub(entries_, entries_, Wanted(digit), keys);
        Fence();
        if (digit > 0) {
          Add(entries_, entries_, scratch_, keys);
          Fence();
        }
        ShiftRight(scratch_, entries_, 31, keys);
        Fence();
      }
      Muls(scratch_, scratch_, -4 * half, keys);
      Fence();
      Add(at_, at_, scratch_, keys);
      Fence();
    }
  }

  // For each wanted key, its row plus 1, or 0 if the piece lacks it.
  __aicore__ inline const Words& Rows() const {
    for (int64_t digit = 0; digit < digits_; ++digit) {
      GatherAll(entries_, Plane(digit), at_, keys_);
      MarkWhere(digit == 0 ? bits_ : more_bits_, entries_, CMPMODE::EQ, Wanted(digit), keys_);
      if (digit > 0) AndBits(bits_, more_bits_, keys_);
    }
    GatherAll(entries_, Plane(digits_), at_, keys_);
    KeepWhere(As<float>(entries_), bits_, As<float>(entries_), 0.0f, keys_);
    return entries_;
  }

  // After `Rows`, adds 1 to each key. Entries are distinct, so that needs no new search.
  __aicore__ inline void Advance() const {
    Adds(Wanted(0), Wanted(0), 1, keys_);
    Adds(scratch_, at_, 4, keys_);
    Fence();
    TakeWhere(at_, bits_, scratch_, keys_);
  }

 private:
  __aicore__ inline Words Plane(int64_t plane) const { return memory_[plane * pitch_]; }

  Dma& dma_;
  const SiteList& list_;
  int64_t pitch_;
  Packer packer_;
  Words memory_;
  Words wanted_;
  Words at_;  // Each key's entry, as an offset in bytes.
  Words entries_;
  Words scratch_;
  Bits bits_;
  Bits more_bits_;
  Key shared_ = {};
  int64_t digits_ = 1;  // Those that are compared. The plane after theirs has the rows.
  int64_t size_ = 0;
  int64_t keys_ = 0;
};

}  // namespace ms_ops
