#include "spans.h"

#include <string.h>

#include "launch_state.h"

namespace ms_ops::emu {

static LaneMask Leading(Int lanes) {
  return lanes >= 128 ? ~LaneMask{0} : (LaneMask{1} << lanes) - 1;
}

// A mask has 128 bits, so a repeat of bytes has no more lanes than one of 16-bit elements.
static int LanesPerRepeat(int element_bytes) {
  return element_bytes == 1 ? 128 : kRepeatBytes >> __builtin_ctz(element_bytes);
}

Shape CountedShape(Int count, int element_bytes) {
  InRange("the count", count, 1, kLargestUb);
  const int lanes = LanesPerRepeat(element_bytes);
  const Int repeats = ((count - 1) >> __builtin_ctz(lanes)) + 1;
  return {repeats, lanes, lanes, Leading(lanes), Leading(count - (repeats - 1) * lanes),
          count,   true,  true};
}

Shape ShapeOf(Core& core, const Extent& extent, int element_bytes, int narrow_to) {
  // Every call goes through the one mask register, and a count form leaves it reset.
  if (extent.mask.kind == Mask::kCount) {
    core.counter_mode = false;
    core.mask = {Mask::kBits, ~0ULL, ~0ULL};
    return CountedShape(extent.mask.low, element_bytes);
  }
  if (extent.mask.kind != Mask::kRegister) core.mask = extent.mask;
  const Mask& given = core.mask;
  if (core.counter_mode) {
    Shape shape = CountedShape(given.low, element_bytes);
    shape.counted = false;
    return shape;
  }
  const int lanes = LanesPerRepeat(element_bytes);
  InRange("the repeat count", extent.repeats, 1, kMaxRepeats);
  LaneMask mask = LaneMask{given.high} << 64 | given.low;
  if (given.kind == Mask::kLeading) {
    InRange("the mask", given.low, 1, lanes);
    mask = Leading(given.low);
  } else if (extent.mask.kind == Mask::kRegister) {
    mask &= Leading(lanes);
  }
  if (mask == 0 || (mask & ~Leading(lanes))) {
    Fail(Rule::kParameter, "the bit mask {%#lx, %#lx} must choose among the first %d lanes",
         given.low, given.high, lanes);
  }
  const int reach = Reach(mask);
  const int pitch = narrow_to ? RoundUp(reach, kBlockBytes / narrow_to) : lanes;
  const bool gapless = mask == Leading(extent.repeats == 1 ? reach : pitch);
  return {extent.repeats, lanes, pitch, mask, mask, (extent.repeats - 1) * pitch + reach,
          gapless,        false};
}

void SetMaskMode(bool counter, Site site) {
  current_core->counter_mode = counter;
  current_core->mask_mode_site = site;
}

void SetMask(const Mask& mask) { current_core->mask = mask; }

Span DenseSpan(Core& core, const char* role, const Local& tensor, Int offset, Int bytes,
               Int alignment) {
  Buffer& buffer = core.BufferOf(tensor, role);
  if (tensor.address & (alignment - 1)) {
    Fail(Rule::kUbAccess, "%s starts %ld bytes into its buffer, which is not aligned to %ld bytes",
         role, tensor.address - buffer.begin, alignment);
  }
  Span span;
  span.role = role;
  span.buffer = &buffer;
  span.begin = tensor.address + offset;
  span.end = span.begin + bytes;
  if (span.begin < buffer.begin || span.begin > buffer.end - bytes) {
    Fail(Rule::kUbAccess, "%s covers bytes %ld..%ld, outside its buffer of %ld", role,
         span.begin - buffer.begin, span.end - buffer.begin, buffer.end - buffer.begin);
  }
  return span;
}

// The byte masks of a repeat's blocks. Returns how far into UB the repeat reaches.
static Int MaskBlocks(LaneMask mask, int element_bytes, int blocks, Int block_stride,
                      ByteMask* masks) {
  const int per_block = kBlockBytes / element_bytes;
  const ByteMask all = ~0u >> (32 - per_block);
  Int reach = 0;
  for (int block = 0; block < blocks; ++block, mask >>= per_block) {
    ByteMask lanes = static_cast<ByteMask>(mask) & all, bytes = 0;
    if (lanes == all) {
      bytes = ~0u;
    } else {
      for (; lanes; lanes &= lanes - 1)
        bytes |= ((1u << element_bytes) - 1) << __builtin_ctz(lanes) * element_bytes;
    }
    masks[block] = bytes;
    if (bytes) reach = Most(reach, block * block_stride * kBlockBytes + 32 - __builtin_clz(bytes));
  }
  return reach;
}

Span SpanOf(Core& core, const char* role, const Operand& operand, const Shape& shape,
            Int max_stride) {
  if (!operand.tensor) return Span();
  const int size = kSizeOf[operand.type];
  const Int row_bytes = shape.pitch * size;
  bool dense = shape.counted;
  if (!dense) {
    InRange("a block stride", operand.block_stride, 0, max_stride);
    InRange("a repeat stride", operand.repeat_stride, 0, max_stride);
    dense = shape.gapless && (operand.block_stride == 1 || row_bytes == kBlockBytes) &&
            (shape.repeats == 1 || operand.repeat_stride * kBlockBytes == row_bytes);
  }
  if (dense) {
    Span span = DenseSpan(core, role, *operand.tensor, 0, shape.count * size);
    span.element_bytes = size;
    return span;
  }
  const int blocks = row_bytes / kBlockBytes;
  const Int step = operand.repeat_stride * kBlockBytes;
  ByteMask masks[8], last_masks[8];
  const Int reach = MaskBlocks(shape.mask, size, blocks, operand.block_stride, masks);
  const Int last_reach = MaskBlocks(shape.last, size, blocks, operand.block_stride, last_masks);
  const Int bytes = Most((shape.repeats - 1) * step + last_reach,
                         shape.repeats > 1 ? (shape.repeats - 2) * step + reach : 0);
  Span span = DenseSpan(core, role, *operand.tensor, 0, bytes);
  span.element_bytes = size;
  span.shape = &shape;
  span.block_stride = operand.block_stride;
  span.repeat_stride = operand.repeat_stride;
  span.blocks = blocks;
  memcpy(span.masks, masks, sizeof(masks));
  memcpy(span.last_masks, last_masks, sizeof(masks));
  return span;
}

// Calls visit(block, bytes, packed block) for each block of a span that is not dense.
template <typename Visit>
static void ForEachStrided(const Span& span, Visit visit) {
  const Int repeats = span.shape->repeats, stride = span.block_stride;
  const int blocks = span.blocks;
  for (Int repeat = 0; repeat < repeats; ++repeat) {
    const ByteMask* masks = repeat == repeats - 1 ? span.last_masks : span.masks;
    const Int first = (span.begin >> 5) + repeat * span.repeat_stride;
    for (int block = 0; block < blocks; ++block) {
      if (masks[block]) visit(first + block * stride, masks[block], repeat * blocks + block);
    }
  }
}

template <typename Visit>
static void ForEachBlock(const Span& span, Visit visit) {
  if (!span.shape) return ForEachBlockOf(span.begin, span.end, visit);
  ForEachStrided(span, [&](Int block, ByteMask bytes, Int) { visit(block, bytes); });
}

constexpr Pipe kPipeOf[kTracks] = {kScalar, kVector, kLoad, kVector, kStore};

void CheckOrder(Core& core, Pipe pipe, const Span& span, bool write) {
  for (int track = pipe == kScalar ? kVectorWrite : 0; track < (write ? kTracks : kVectorRead);
       ++track) {
    const Tick known = core.known[pipe][kPipeOf[track]];
    if (span.buffer->latest[track] <= known) continue;
    const Stamp* stamps = core.memory.stamps + track * CoreMemory::kBlocks;
    Tick latest = 0;
    ForEachBlock(span, [&](Int block, ByteMask bytes) {
      latest = Most(latest, stamps[block].Latest(bytes));
    });
    if (latest > known) core.Hazard(pipe, kPipeOf[track], latest, span.role, track < kVectorRead);
  }
}

void Record(Core& core, Track track, const Span& span) {
  Stamp* stamps = core.memory.stamps + track * CoreMemory::kBlocks;
  const Tick now = core.now;
  const Tick settled = kPipeOf[track] == kVector ? core.known[kVector][kVector] : now - 1;
  ForEachBlock(span, [=](Int block, ByteMask bytes) {
    if (bytes == ~0u) {
      stamps[block].tick = now;
      stamps[block].bytes = bytes;
    } else {
      stamps[block].Set(now, bytes, settled);
    }
  });
  span.buffer->latest[track] = now;
  if (track < kVectorRead) span.buffer->written_end = Most(span.buffer->written_end, span.end);
}

void UseVector(Core& core, const Span& target, std::initializer_list<const Span*> sources,
               Int cycles) {
  for (const Span* source : sources) {
    if (source->buffer) CheckOrder(core, kVector, *source, false);
  }
  if (target.buffer) CheckOrder(core, kVector, target, true);
  for (const Span* source : sources) {
    if (source->buffer) Record(core, kVectorRead, *source);
  }
  if (target.buffer) Record(core, kVectorWrite, target);
  ++core.launch.counts.vector_calls;
  core.timeline.Work(kVector, cycles);
}

void CheckOverlap(Core& core, const Span& target, const Span& source, Sharing allowed) {
  if (!source.buffer || target.end <= source.begin || source.end <= target.begin) return;
  const bool same_start = allowed != Sharing::kNone && target.begin == source.begin;
  const bool dense = !target.shape && !source.shape;
  if (same_start && dense &&
      (target.end == source.end || (allowed == Sharing::kNarrowing && target.end < source.end)))
    return;
  const bool in_place =
      same_start && target.shape && source.shape && target.element_bytes == source.element_bytes &&
      (target.block_stride == source.block_stride || target.blocks == 1) &&
      (target.repeat_stride == source.repeat_stride || target.shape->repeats == 1);

  ByteMask* marks = core.memory.marks;
  ByteMask rewritten = 0, shared = 0;
  ForEachBlock(target, [&](Int block, ByteMask bytes) {
    rewritten |= marks[block] & bytes;
    marks[block] |= bytes;
  });
  ForEachBlock(source, [&](Int block, ByteMask bytes) { shared |= marks[block] & bytes; });
  ForEachBlock(target, [&](Int block, ByteMask) { marks[block] = 0; });
  if (in_place && rewritten)
    Fail(Rule::kOverlap, "a repeat reads bytes of %s that an earlier one wrote", source.role);
  if (in_place || !shared) return;
  Fail(Rule::kOverlap,
       allowed == Sharing::kNone ? "%s and %s overlap, and must be apart"
                                 : "%s and %s overlap in part; they must be the same or apart",
       target.role, source.role);
}

Lanes Reserve(Core& core, const Span& span) {
  if (!span.buffer) return {};
  if (!span.shape) return {core.memory.data + span.begin, core.memory.defined + span.begin};
  const Int bytes = span.shape->repeats * span.blocks * kBlockBytes;
  return {core.Scratch<uint8_t>(bytes), core.Scratch<uint8_t>(bytes)};
}

Lanes Read(Core& core, const Span& span) {
  const Lanes lanes = Reserve(core, span);
  if (!span.shape) return lanes;
  const uint8_t *data = core.memory.data, *defined = core.memory.defined;
  ForEachStrided(span, [=](Int block, ByteMask, Int packed) {
    memcpy(lanes.data + packed * kBlockBytes, data + block * kBlockBytes, kBlockBytes);
    memcpy(lanes.defined + packed * kBlockBytes, defined + block * kBlockBytes, kBlockBytes);
  });
  return lanes;
}

void Commit(Core& core, const Span& span, Lanes lanes) {
  if (!span.shape) return;
  uint8_t *data = core.memory.data, *defined = core.memory.defined;
  ForEachStrided(span, [=](Int block, ByteMask bytes, Int packed) {
    const Int to = block * kBlockBytes, from = packed * kBlockBytes;
    if (bytes == ~0u) {
      memcpy(data + to, lanes.data + from, kBlockBytes);
      memcpy(defined + to, lanes.defined + from, kBlockBytes);
      return;
    }
    for (; bytes; bytes &= bytes - 1) {
      const int byte = __builtin_ctz(bytes);
      data[to + byte] = lanes.data[from + byte];
      defined[to + byte] = lanes.defined[from + byte];
    }
  });
}

// Bytes that all equal their neighbours all equal the first, and memcmp is as fast as the machine.
bool AllDefined(const uint8_t* defined, Int bytes) {
  return bytes == 0 || (defined[0] == 0xFF && !memcmp(defined, defined + 1, bytes - 1));
}

void MeetDefined(uint8_t* __restrict flags, const uint8_t* defined, int element_bytes, Int count) {
  WithWord(element_bytes, [=](auto zero) {
    using Word = decltype(zero);
    const Word* words = reinterpret_cast<const Word*>(defined);
    for (Int i = 0; i < count; ++i) flags[i] &= words[i] == static_cast<Word>(~zero) ? 0xFF : 0;
  });
}

void SpreadDefined(uint8_t* __restrict defined, const uint8_t* flags, int element_bytes,
                   Int count) {
  WithWord(element_bytes, [=](auto zero) {
    auto* words = reinterpret_cast<decltype(zero)*>(defined);
    for (Int i = 0; i < count; ++i) words[i] = static_cast<int8_t>(flags[i]);
  });
}

void PropagateDefined(Core& core, uint8_t* target, int target_bytes,
                      std::initializer_list<const uint8_t*> sources, int source_bytes, Int count) {
  uint8_t* flags = nullptr;
  for (const uint8_t* source : sources) {
    if (!source || AllDefined(source, count * source_bytes)) continue;
    if (!flags) flags = static_cast<uint8_t*>(memset(core.Scratch<uint8_t>(count), 0xFF, count));
    MeetDefined(flags, source, source_bytes, count);
  }
  if (flags) return SpreadDefined(target, flags, target_bytes, count);
  memset(target, 0xFF, count * target_bytes);
}

void Fill(void* target, const void* element, int element_bytes, Int count) {
  WithWord(element_bytes, [=](auto word) {
    memcpy(&word, element, sizeof(word));
    auto* words = static_cast<decltype(word)*>(target);
    for (Int i = 0; i < count; ++i) words[i] = word;
  });
}

static Span ElementSpan(Core& core, const Local& tensor, Int index, int size) {
  InRange("the index", index, INT32_MIN, UINT32_MAX);
  return DenseSpan(core, "the element", tensor, index * size, size, size);
}

void GetLocal(const Local& tensor, Int index, int size, void* value, Site site) {
  Core& core = Issue("GetValue", site);
  const Span span = ElementSpan(core, tensor, index, size);
  CheckOrder(core, kScalar, span, false);
  core.timeline.Work(kScalar, kUbElementCycles);
  WithWord(size, [&](auto word) {
    memcpy(&word, core.memory.defined + span.begin, sizeof(word));
    if (static_cast<decltype(word)>(~word)) {
      Fail(Rule::kUndefined, "element %ld was never written, or comes from bytes that were not",
           index);
    }
    memcpy(value, core.memory.data + span.begin, sizeof(word));
  });
}

void SetLocal(const Local& tensor, Int index, int size, const void* value, Site site) {
  Core& core = Issue("SetValue", site);
  const Span span = ElementSpan(core, tensor, index, size);
  CheckOrder(core, kScalar, span, true);
  core.timeline.Work(kScalar, kUbElementCycles);
  Record(core, kScalarWrite, span);
  WithWord(size, [&](auto word) {
    memcpy(core.memory.data + span.begin, value, sizeof(word));
    memset(core.memory.defined + span.begin, 0xFF, sizeof(word));
  });
}

}  // namespace ms_ops::emu
