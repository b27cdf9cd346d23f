// The bytes of UB that a call touches, and the checks on them.
//
// A vector call computes on packed lanes. A dense operand is packed as it lies in UB; a strided or
// masked one is packed into scratch first, and a strided result is unpacked afterwards.
#pragma once

#include <initializer_list>

#include "core.h"

namespace ms_ops::emu {

using LaneMask = unsigned __int128;

// One past the last active lane.
inline int Reach(LaneMask mask) {
  const uint64_t high = mask >> 64;
  return high ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll(static_cast<uint64_t>(mask));
}

// Which lanes of which repeats a call covers. Lane l of repeat r is packed at r * pitch + l.
struct Shape {
  LaneMask MaskOf(Int repeat) const { return repeat == repeats - 1 ? last : mask; }
  bool Active(Int packed) const {
    return gapless || (MaskOf(packed / pitch) >> packed % pitch & 1);
  }

  Int repeats;
  int lanes, pitch;
  LaneMask mask, last;  // of every repeat but the last, and of the last
  Int count;            // packed lanes, up to the last active one
  bool gapless;         // all of which are active
  bool counted;         // from a count form, which has no strides
};

Shape CountedShape(Int count, int element_bytes);
// With `narrow_to`, an element size, the pitch shrinks to the blocks that the mask reaches.
Shape ShapeOf(Core& core, const Extent& extent, int element_bytes, int narrow_to = 0);

struct Span {
  const char* role = nullptr;
  Buffer* buffer = nullptr;
  Int begin = 0, end = 0;
  int element_bytes = 1;
  // The rest describes a span that is not dense.
  const Shape* shape = nullptr;
  Int block_stride = 0, repeat_stride = 0;
  int blocks = 0;
  ByteMask masks[8], last_masks[8];
};

// `bytes` from `offset` bytes into a tensor that must be aligned to `alignment`.
Span DenseSpan(Core& core, const char* role, const Local& tensor, Int offset, Int bytes,
               Int alignment = kBlockBytes);
// An operand over `shape`. A scalar or absent one gives a span with no buffer, which all skip.
Span SpanOf(Core& core, const char* role, const Operand& operand, const Shape& shape,
            Int max_stride = 255);

// The bytes of the block at `block` that lie within begin..end.
inline ByteMask BytesWithin(Int block, Int begin, Int end) {
  const Int first = Most(begin - block * kBlockBytes, 0);
  const Int past = Least(end - block * kBlockBytes, kBlockBytes);
  return (~0u >> (kBlockBytes - past)) & (~0u << first);
}

// Calls visit(block, bytes) for each block of begin..end.
template <typename Visit>
void ForEachBlockOf(Int begin, Int end, Visit visit) {
  const Int first = begin >> 5, last = (end - 1) >> 5;
  visit(first, BytesWithin(first, begin, end));
  for (Int block = first + 1; block < last; ++block) visit(block, ~0u);
  if (last > first) visit(last, BytesWithin(last, begin, end));
}

void CheckOrder(Core& core, Pipe pipe, const Span& span, bool write);
void Record(Core& core, Track track, const Span& span);
// Checks and records one call on the vector pipe, which takes `cycles`; see costs.h.
void UseVector(Core& core, const Span& target, std::initializer_list<const Span*> sources,
               Int cycles);

enum class Sharing { kNone, kInPlace, kNarrowing };
void CheckOverlap(Core& core, const Span& target, const Span& source, Sharing allowed);

// Packed lanes with their shadow.
struct Lanes {
  uint8_t* data;
  uint8_t* defined;
};

Lanes Read(Core& core, const Span& span);
// Room for a result, which Commit then puts in place.
Lanes Reserve(Core& core, const Span& span);
void Commit(Core& core, const Span& span, Lanes lanes);

bool AllDefined(const uint8_t* defined, Int bytes);
// One flag per lane, 0xFF where all of its bits are defined. Narrows the flags already in `flags`.
void MeetDefined(uint8_t* flags, const uint8_t* defined, int element_bytes, Int count);
void SpreadDefined(uint8_t* defined, const uint8_t* flags, int element_bytes, Int count);
// A lane of the result is defined when that lane of every source is. Null sources are skipped.
void PropagateDefined(Core& core, uint8_t* target, int target_bytes,
                      std::initializer_list<const uint8_t*> sources, int source_bytes, Int count);

// Calls visit with a zero of the unsigned type of that size.
template <typename Visit>
void WithWord(int bytes, Visit visit) {
  switch (bytes) {
    case 1:
      return visit(uint8_t{});
    case 2:
      return visit(uint16_t{});
    case 4:
      return visit(uint32_t{});
    default:
      return visit(uint64_t{});
  }
}

void Fill(void* target, const void* element, int element_bytes, Int count);

}  // namespace ms_ops::emu
