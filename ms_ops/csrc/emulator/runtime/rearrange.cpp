// The calls that move lanes without computing on them. Definedness moves with the data.
#include <string.h>

#include "spans.h"

namespace ms_ops::emu {

constexpr Support kMovable = {kWords | kBrain, kWords, kAllTypes};

void Move(const char* call, const Operand& dst, const Operand& src, const Extent& extent,
          Site site) {
  Core& core = Issue(call, site);
  core.Require(src.tensor ? Support{kWords | kBrain, kNoTypes, kAllTypes} : kMovable, dst.type);
  const int size = kSizeOf[dst.type];
  const Shape shape = ShapeOf(core, extent, size, size);
  const Int max_stride = src.tensor ? 4095 : 255;
  const Span target = SpanOf(core, "dst", dst, shape, max_stride),
             source = SpanOf(core, "src", src, shape, max_stride);
  CheckOverlap(core, target, source, Sharing::kInPlace);
  UseVector(core, target, {&source}, (src.tensor ? kMoveCost : kFillCost)(shape.repeats));
  const Lanes in = Read(core, source), out = Reserve(core, target);
  if (src.tensor) {
    memmove(out.data, in.data, shape.count * size);
    memmove(out.defined, in.defined, shape.count * size);
  } else {
    Fill(out.data, src.scalar, size, shape.count);
    memset(out.defined, 0xFF, shape.count * size);
  }
  Commit(core, target, out);
}

static Shape WholeRepeats(Int repeats, int element_bytes) {
  InRange("the repeat count", repeats, 1, kMaxRepeats);
  Shape shape = CountedShape(repeats * kRepeatBytes / element_bytes, element_bytes);
  shape.counted = false;
  return shape;
}

void BroadcastBlocks(const Operand& dst, const Local& src, Int repeats, Site site) {
  Core& core = Issue("Brcb", site);
  core.Require({kWords | kBrain, kWords, kWords | kBrain | kInts64}, dst.type);
  InRange("dstBlkStride", dst.block_stride, 1, core.chip.arch == k310P ? 1 : 4095);
  const int size = kSizeOf[dst.type];
  const Shape shape = WholeRepeats(repeats, size);
  const Span target = SpanOf(core, "dst", dst, shape, 4095),
             source = DenseSpan(core, "src", src, 0, 8 * repeats * size);
  CheckOverlap(core, target, source, Sharing::kNone);
  UseVector(core, target, {&source}, kMoveCost(repeats));
  const Lanes in = Read(core, source), out = Reserve(core, target);
  WithWord(size, [=](auto zero) {
    using Word = decltype(zero);
    constexpr Int kPerBlock = kBlockBytes / sizeof(Word);
    for (const auto plane : {&Lanes::data, &Lanes::defined}) {
      for (Int block = 0; block < 8 * repeats; ++block) {
        const Word word = reinterpret_cast<const Word*>(in.*plane)[block];
        for (Int i = 0; i < kPerBlock; ++i)
          reinterpret_cast<Word*>(out.*plane)[block * kPerBlock + i] = word;
      }
    }
  });
  Commit(core, target, out);
}

void BroadcastMatrix(const Operand& dst, const Local& src, Int rows, Int columns, bool along_rows,
                     Site site) {
  constexpr Types kTypes = kReals | kInts8;
  Core& core = Issue("BroadCast", site);
  core.Require({kTypes, kTypes, kAllTypes}, dst.type);
  const int size = kSizeOf[dst.type];
  InRange("the row count", rows, 1, kLargestUb);
  InRange("the column count", columns, 1, kLargestUb);
  const bool aligned = (along_rows ? rows : columns) * size % kBlockBytes == 0;
  if (!aligned && (!along_rows || core.chip.arch == k310P) && core.chip.arch != k950) {
    Fail(Rule::kParameter, "the source must span a multiple of 32 bytes");
  }
  const Span target = DenseSpan(core, "dst", *dst.tensor, 0, rows * columns * size);
  const Span source = DenseSpan(core, "src", src, 0, (along_rows ? rows : columns) * size);
  CheckOverlap(core, target, source, Sharing::kNone);
  UseVector(core, target, {&source}, 2 * kMoveCost(CeilDiv(rows * columns * size, kRepeatBytes)));
  const Lanes in = Read(core, source), out = Reserve(core, target);
  for (const auto plane : {&Lanes::data, &Lanes::defined}) {
    for (Int row = 0; row < rows; ++row) {
      uint8_t* line = out.*plane + row * columns * size;
      if (along_rows) {
        Fill(line, in.*plane + row * size, size, columns);
      } else {
        memcpy(line, in.*plane, columns * size);
      }
    }
  }
}

// The byte offsets of an indexed call, checked, and the stretch of the table that they reach.
struct Offsets {
  Span span, reached;
  const uint32_t* values;
  Int origin;  // the UB address that offset 0 means
};

static Offsets CheckedOffsets(Core& core, const Local& offsets, const char* role,
                              const Local& table, Int base, const Shape& shape, int size) {
  InRange("the base address", base, 0, UINT32_MAX);
  if (base % size)
    Fail(Rule::kOffset, "the base address %ld is not a multiple of %d bytes", base, size);
  const Span span = DenseSpan(core, "the offsets", offsets, 0, shape.count * 4);
  const Buffer& buffer = *DenseSpan(core, role, table, 0, 0).buffer;
  CheckOrder(core, kVector, span, false);
  const Lanes lanes = Read(core, span);
  const uint32_t* values = reinterpret_cast<const uint32_t*>(lanes.data);

  uint32_t lowest = UINT32_MAX, highest = 0, any_bits = 0;
  const auto include = [&](Int i) {
    lowest = values[i] < lowest ? values[i] : lowest;
    highest = values[i] > highest ? values[i] : highest;
    any_bits |= values[i];
  };
  const Int room = buffer.end - table.address - base - size;
  const Int limit = core.chip.arch == k950 && size <= 2 ? Least(room, 65536 * size - 1) : room;
  const bool plain = shape.gapless && AllDefined(lanes.defined, shape.count * 4);
  if (plain) {
    for (Int i = 0; i < shape.count; ++i) include(i);
  }
  if (!plain || highest > limit || any_bits % size) {
    for (Int i = 0; i < shape.count; ++i) {
      if (!shape.Active(i)) continue;
      if (!AllDefined(lanes.defined + 4 * i, 4))
        Fail(Rule::kUndefined, "offset %ld comes from bytes that were never written", i);
      if (values[i] % size)
        Fail(Rule::kOffset, "offset %ld is %u, not a multiple of %d bytes", i, values[i], size);
      if (values[i] > room)
        Fail(Rule::kOffset, "offset %ld is %u, outside the %ld bytes left in the buffer of %s", i,
             values[i], room + size, role);
      if (values[i] > limit)
        Fail(Rule::kOffset,
             "offset %ld is %u, and ascend950 reaches only 65536 elements of this size", i,
             values[i]);
      include(i);
    }
  }
  return {span, DenseSpan(core, role, table, base + lowest, highest - lowest + size), values,
          table.address + base};
}

static Shape IndexedShape(Core& core, const Extent& extent, int size) {
  const Shape shape = ShapeOf(core, extent, size);
  if (shape.repeats > kMaxRepeats && core.chip.arch != k950) {
    Fail(Rule::kParameter, "the count %ld needs more than 255 repeats, and would wrap",
         shape.count);
  }
  return shape;
}

void GatherLanes(const Operand& dst, const Local& src, const Local& offsets, Int base,
                 const Extent& extent, Site site) {
  Core& core = Issue("Gather", site);
  core.Require(kMovable, dst.type);
  const int size = kSizeOf[dst.type];
  const Shape shape = IndexedShape(core, extent, size);
  const Span target = SpanOf(core, "dst", dst, shape, 4095);
  const Offsets index = CheckedOffsets(core, offsets, "src", src, base, shape, size);
  CheckOverlap(core, target, index.reached, Sharing::kNone);
  CheckOverlap(core, target, index.span, Sharing::kNone);
  UseVector(core, target, {&index.reached, &index.span}, kIndexedCostPerLane(shape.count));
  const Lanes out = Reserve(core, target);
  const Lanes table{core.memory.data + index.origin, core.memory.defined + index.origin};
  WithWord(size, [out, table, shape, values = index.values](auto word) {
    for (Int i = 0; i < shape.count; ++i) {
      if (!shape.Active(i)) continue;
      const uint32_t offset = values[i];
      memcpy(out.data + i * sizeof(word), table.data + offset, sizeof(word));
      memcpy(out.defined + i * sizeof(word), table.defined + offset, sizeof(word));
    }
  });
  Commit(core, target, out);
}

void GatherBlocks(const Operand& dst, const Local& src, const Local& offsets, Int repeats,
                  Site site) {
  Core& core = Issue("Gatherb", site);
  core.Require({SetOf(kUint16, kUint32), kNoTypes, kAllTypes}, dst.type);
  const Shape shape = WholeRepeats(repeats, 4);
  const Span target =
      SpanOf(core, "dst", {dst.tensor, kUint32, dst.block_stride, dst.repeat_stride}, shape);
  const Offsets index =
      CheckedOffsets(core, offsets, "src", src, 0, CountedShape(8 * repeats, 4), kBlockBytes);
  CheckOverlap(core, target, index.reached, Sharing::kNone);
  CheckOverlap(core, target, index.span, Sharing::kNone);
  UseVector(core, target, {&index.reached, &index.span}, kMoveCost(repeats));
  const Lanes out = Reserve(core, target);
  for (Int block = 0; block < 8 * repeats; ++block) {
    const Int from = index.origin + index.values[block];
    memcpy(out.data + block * kBlockBytes, core.memory.data + from, kBlockBytes);
    memcpy(out.defined + block * kBlockBytes, core.memory.defined + from, kBlockBytes);
  }
  Commit(core, target, out);
}

void ScatterLanes(const Local& dst, const Operand& src, const Local& offsets, Int base,
                  const Extent& extent, Site site) {
  Core& core = Issue("Scatter", site);
  core.Require({kNoTypes, kReals | SetOf(kUint16, kUint32), kAllTypes}, src.type);
  const int size = kSizeOf[src.type];
  const Shape shape = IndexedShape(core, extent, size);
  const Span source = SpanOf(core, "src", src, shape);
  const Offsets index = CheckedOffsets(core, offsets, "dst", dst, base, shape, size);
  CheckOverlap(core, index.reached, source, Sharing::kNone);
  CheckOverlap(core, index.reached, index.span, Sharing::kNone);
  UseVector(core, index.reached, {&source, &index.span}, kIndexedCostPerLane(shape.count));
  const Lanes in = Read(core, source);
  ByteMask* marks = core.memory.marks;
  for (Int i = 0; i < shape.count; ++i) {
    if (!shape.Active(i)) continue;
    const Int to = index.origin + index.values[i];
    const ByteMask byte = 1u << to % kBlockBytes;
    if (marks[to / kBlockBytes] & byte)
      Fail(Rule::kOffset, "offset %ld is %u, the same as an earlier one", i, index.values[i]);
    marks[to / kBlockBytes] |= byte;
    memcpy(core.memory.data + to, in.data + i * size, size);
    memcpy(core.memory.defined + to, in.defined + i * size, size);
  }
  ForEachBlockOf(index.reached.begin, index.reached.end,
                 [=](Int block, ByteMask) { marks[block] = 0; });
}

// Transposes 16 blocks into 16 blocks. The transposed matrix is laid out row after row, except
// that bytes use one half of each block.
static void TransposeBlocks(uint8_t* ub, const Int* to, const Int* from, int size, int to_half,
                            int from_half) {
  alignas(8) uint8_t in[16][kBlockBytes];
  for (int row = 0; row < 16; ++row) memcpy(in[row], ub + from[row], kBlockBytes);
  WithWord(size, [&](auto word) {
    constexpr int kSize = sizeof(word), kPerBlock = kSize == 1 ? 16 : kBlockBytes / kSize;
    for (int block = 0; block < 16; ++block) {
      uint8_t* out = ub + to[block] + to_half;
      for (int lane = 0; lane < kPerBlock; ++lane) {
        const int flat = block * kPerBlock + lane;
        memcpy(out + lane * kSize, in[flat % 16] + from_half + flat / 16 * kSize, kSize);
      }
    }
  });
}

void TransposeSquare(const Local& dst, const Local& src, Type type, Site site) {
  constexpr Types kTypes = kInts16 | SetOf(kHalf);
  Core& core = Issue("Transpose", site);
  core.Require({kTypes, kTypes, kTypes}, type);
  const Span target = DenseSpan(core, "dst", dst, 0, 16 * kBlockBytes),
             source = DenseSpan(core, "src", src, 0, 16 * kBlockBytes);
  CheckOverlap(core, target, source, Sharing::kInPlace);
  UseVector(core, target, {&source}, kTransposeCost(1));
  Int to[16], from[16];
  for (int row = 0; row < 16; ++row) {
    to[row] = target.begin + row * kBlockBytes;
    from[row] = source.begin + row * kBlockBytes;
  }
  TransposeBlocks(core.memory.data, to, from, 2, 0, 0);
  TransposeBlocks(core.memory.defined, to, from, 2, 0, 0);
}

void TransposeLists(const Local* dst, const Local* src, Type type, bool dst_high, bool src_high,
                    Int repeats, Int dst_stride, Int src_stride, Site site) {
  constexpr Types kTypes = kWords | kInts8;
  Core& core = Issue("TransDataTo5HD", site);
  core.Require({kTypes, kTypes, kTypes | kBrain}, type);
  const int size = kSizeOf[type];
  InRange("the repeat count", repeats, 1, kMaxRepeats);
  // With one repeat the device adds the strides before it starts.
  InRange("dstRepStride", dst_stride, 0, repeats == 1 ? 0 : 65535);
  InRange("srcRepStride", src_stride, 0, repeats == 1 ? 0 : 65535);

  // Each list entry is a column of single blocks, or of half blocks.
  const int to_half = size == 1 && dst_high ? 16 : 0, from_half = size == 1 && src_high ? 16 : 0;
  const auto column = [&](int half) {
    const LaneMask mask = size == 1 ? 0xFFFFu << half : ~0u;
    return Shape{repeats, 128, kBlockBytes, mask, mask, repeats * kBlockBytes, false, false};
  };
  const Shape target_shape = column(to_half), source_shape = column(from_half);
  Span targets[16], sources[16];
  bool in_place = true;
  for (int row = 0; row < 16; ++row) {
    targets[row] = SpanOf(core, "dst", {&dst[row], kUint8, 1, dst_stride}, target_shape, 65535);
    sources[row] = SpanOf(core, "src", {&src[row], kUint8, 1, src_stride}, source_shape, 65535);
    in_place &= dst[row].address == src[row].address;
  }
  for (int row = 0; row < 16; ++row) {
    for (int other = 0; other < 16; ++other) {
      CheckOverlap(core, targets[row], sources[other],
                   in_place ? Sharing::kInPlace : Sharing::kNone);
    }
    CheckOrder(core, kVector, sources[row], false);
    CheckOrder(core, kVector, targets[row], true);
  }
  for (int row = 0; row < 16; ++row) {
    Record(core, kVectorRead, sources[row]);
    Record(core, kVectorWrite, targets[row]);
  }
  UseVector(core, Span(), {}, kTransposeCost(repeats));
  for (Int repeat = 0; repeat < repeats; ++repeat) {
    Int to[16], from[16];
    for (int row = 0; row < 16; ++row) {
      to[row] = dst[row].address + repeat * dst_stride * kBlockBytes;
      from[row] = src[row].address + repeat * src_stride * kBlockBytes;
    }
    TransposeBlocks(core.memory.data, to, from, size, to_half, from_half);
    TransposeBlocks(core.memory.defined, to, from, size, to_half, from_half);
  }
}

}  // namespace ms_ops::emu
