// The calls that make or use one bit per lane: Compare, Select and GatherMask.
#include <string.h>

#include "numbers.h"
#include "spans.h"

namespace ms_ops::emu {

// Packs flags of 0 or 0xFF into bits, lowest first. `count` is a multiple of 8.
static void PackBits(uint8_t* bits, const uint8_t* flags, Int count) {
  for (Int i = 0; i < count / 8; ++i) {
    uint64_t eight;
    memcpy(&eight, flags + 8 * i, 8);
    bits[i] = (eight & 0x8040201008040201) * 0x0101010101010101 >> 56;
  }
}

// The reverse, into scratch. The bits start over every `period` bytes.
static const uint8_t* UnpackBits(Core& core, const uint8_t* bits, Int period, Int count) {
  uint64_t* flags = core.Scratch<uint64_t>(CeilDiv(count, 8));
  for (Int i = 0, byte = 0; i < CeilDiv(count, 8); ++i, byte = byte + 1 == period ? 0 : byte + 1) {
    const uint64_t spread = bits[byte] * 0x0101010101010101ULL & 0x8040201008040201;
    flags[i] = ((spread + 0x7F7F7F7F7F7F7F7F) >> 7 & 0x0101010101010101) * 0xFF;
  }
  return reinterpret_cast<uint8_t*>(flags);
}

template <typename T>
static void CompareWide(uint8_t* __restrict flags, const T* a, const T* b, CMPMODE mode,
                        Int count) {
  if (mode == CMPMODE::GT || mode == CMPMODE::GE) std::swap(a, b);
  if (mode == CMPMODE::LT || mode == CMPMODE::GT) {
    for (Int i = 0; i < count; ++i) flags[i] = a[i] < b[i] ? 0xFF : 0;
  } else if (mode == CMPMODE::LE || mode == CMPMODE::GE) {
    for (Int i = 0; i < count; ++i) flags[i] = a[i] <= b[i] ? 0xFF : 0;
  } else {
    const uint8_t equal = mode == CMPMODE::EQ ? 0xFF : 0;
    for (Int i = 0; i < count; ++i) flags[i] = a[i] == b[i] ? equal : ~equal;
  }
}

void CompareLanes(const Local& bits, const Operand& a, const Operand& b, CMPMODE mode,
                  const Extent& extent, Site site) {
  Core& core = Issue(b.tensor ? "Compare" : "CompareScalar", site);
  core.Require(
      {kReals | (mode == CMPMODE::EQ ? SetOf(kInt32) : 0), kReals, kAllTypes & ~SetOf(kUint64)},
      a.type);
  const int size = kSizeOf[a.type];
  const Shape asked = ShapeOf(core, extent, size);
  if (asked.counted && asked.count * size % kRepeatBytes) {
    Fail(Rule::kParameter,
         "the count %ld does not span a multiple of 256 bytes, so its tail would be dropped",
         asked.count);
  }
  // The device compares whole repeats whatever the mask. Bits outside it are left undefined here.
  Shape shape = CountedShape(asked.repeats * asked.lanes, size);
  shape.counted = asked.counted;
  const Int count = shape.count;
  const Span target = DenseSpan(core, "dst", bits, 0, count / 8);
  const Span first = SpanOf(core, "src0", a, shape), second = SpanOf(core, "src1", b, shape);
  CheckOverlap(core, target, first, Sharing::kNarrowing);
  CheckOverlap(core, target, second, Sharing::kNarrowing);
  UseVector(core, target, {&first, &second},
            (b.tensor ? kCompareCost : kCompareScalarCost)(shape.repeats));

  const Lanes x = Read(core, first), y = Read(core, second), out = Reserve(core, target);
  uint8_t* flags = core.Scratch<uint8_t>(count);
  PropagateDefined(core, flags, 1, {x.defined, y.defined}, size, count);
  if (!asked.gapless || asked.count != count) {
    for (Int i = 0; i < count; ++i) flags[i] &= i < asked.count && asked.Active(i) ? 0xFF : 0;
  }
  PackBits(out.defined, flags, count);
  WithWideType(a.type, [&](auto zero) {
    using T = decltype(zero);
    CompareWide(flags, static_cast<const T*>(Widen(core, a.type, x.data, count)),
                static_cast<const T*>(WideOperand(core, b, y.data, count)), mode, count);
  });
  PackBits(out.data, flags, count);
}

static void Blend(uint8_t* out, const uint8_t* flags, const uint8_t* a, const uint8_t* b, int size,
                  Int count) {
  WithWord(size, [=](auto zero) {
    using Word = decltype(zero);
    MS_OPS_LANEWISE
    for (Int i = 0; i < count; ++i) {
      const Word take = static_cast<int8_t>(flags[i]);
      reinterpret_cast<Word*>(out)[i] = (reinterpret_cast<const Word*>(a)[i] & take) |
                                        (reinterpret_cast<const Word*>(b)[i] & ~take);
    }
  });
}

void SelectLanes(const Operand& dst, const Local& bits, const Operand& a, const Operand& b,
                 SELMODE mode, const Extent& extent, Site site) {
  Core& core = Issue("Select", site);
  core.Require({kReals, kReals, kAllTypes}, dst.type);
  if ((mode == SELMODE::VSEL_TENSOR_SCALAR_MODE) != !b.tensor) {
    Fail(Rule::kParameter,
         "VSEL_TENSOR_SCALAR_MODE goes with a scalar src1, and the other modes with a tensor");
  }
  const int size = kSizeOf[dst.type];
  const Shape shape = ShapeOf(core, extent, size);
  const Int count = shape.count;
  const Int bit_bytes =
      CeilDiv(mode == SELMODE::VSEL_CMPMASK_SPR ? Least(count, shape.lanes) : count, 8);
  const Span target = SpanOf(core, "dst", dst, shape),
             choice = DenseSpan(core, "selMask", bits, 0, bit_bytes);
  const Span first = SpanOf(core, "src0", a, shape), second = SpanOf(core, "src1", b, shape);
  CheckOverlap(core, target, first, Sharing::kInPlace);
  CheckOverlap(core, target, second, Sharing::kInPlace);
  CheckOverlap(core, target, choice, Sharing::kNone);
  UseVector(core, target, {&choice, &first, &second}, kSelectCost(shape.repeats));

  const Lanes chosen = Read(core, choice), x = Read(core, first), out = Reserve(core, target);
  Lanes y = Read(core, second);
  if (!b.tensor) {
    y = {core.Scratch<uint8_t>(count * size), core.Scratch<uint8_t>(count * size)};
    Fill(y.data, b.scalar, size, count);
    memset(y.defined, 0xFF, count * size);
  }
  const uint8_t* flags = UnpackBits(core, chosen.data, bit_bytes, count);
  Blend(out.data, flags, x.data, y.data, size, count);
  Blend(out.defined, flags, x.defined, y.defined, size, count);
  if (!AllDefined(chosen.defined, bit_bytes)) {
    const void* nothing = memset(core.Scratch<uint8_t>(count * size), 0, count * size);
    Blend(out.defined, UnpackBits(core, chosen.defined, bit_bytes, count), out.defined,
          static_cast<const uint8_t*>(nothing), size, count);
  }
  Commit(core, target, out);
}

Int Compact(const Local& dst, const Operand& src, const Operand& pattern, Int builtin, bool counter,
            Int count, Int repeats, Site site) {
  constexpr uint8_t kPatterns[] = {0, 0x55, 0xAA, 0x11, 0x22, 0x44, 0x88, 0xFF};
  Core& core = Issue("GatherMask", site);
  core.Require({kWords | kBrain, kWords, kWords | kBrain | kInts8}, src.type);
  const int size = kSizeOf[src.type];
  if (!pattern.tensor) {
    InRange("the built-in pattern", builtin, 1, core.chip.arch == k310P ? 6 : 7);
  } else if (kSizeOf[pattern.type] != size ||
             !(SetOf(pattern.type) & SetOf(kUint8, kUint16, kUint32))) {
    Fail(Rule::kUnsupported, "the pattern must be of the unsigned type as wide as %s",
         kTypeNames[src.type]);
  }
  InRange("src0BlockStride", src.block_stride, 0, 255);
  InRange("src0RepeatStride", src.repeat_stride, 0, 65535);
  InRange("src1RepeatStride", pattern.repeat_stride, 0, 255);
  if (counter) InRange("the mask", count, 1, kLargestUb);
  core.counter_mode = false;

  // In counter mode the mask is the length of each repeat, but on 310P of all of them together.
  const bool in_total = counter && core.chip.arch == k310P;
  const Int lanes = counter && !in_total ? count : kRepeatBytes / size;
  if (in_total) repeats = CeilDiv(count, lanes);
  InRange("the repeat count", repeats, 1, 65535);
  const Int total = in_total ? count : repeats * lanes;
  InRange("the number of elements", total, 1, kLargestUb);

  const Lanes kept{core.Scratch<uint8_t>(total * size + 8),
                   core.Scratch<uint8_t>(total * size + 8)};
  const Int per_block = kBlockBytes / size;
  const auto byte_of = [&](Int lane) {
    return lane / per_block * src.block_stride * kBlockBytes + lane % per_block * size;
  };
  const Int last_lanes = total - (repeats - 1) * lanes;
  const Span source = DenseSpan(
      core, "src0", *src.tensor, 0,
      Most((repeats - 1) * src.repeat_stride * kBlockBytes + byte_of(last_lanes - 1),
           repeats > 1 ? (repeats - 2) * src.repeat_stride * kBlockBytes + byte_of(lanes - 1) : 0) +
          size);
  const Int pattern_step = pattern.repeat_stride * kBlockBytes;
  const Span choice = pattern.tensor
                          ? DenseSpan(core, "the pattern", *pattern.tensor, 0,
                                      Most((repeats - 1) * pattern_step + CeilDiv(last_lanes, 8),
                                           CeilDiv(Least(lanes, total), 8)))
                          : Span();
  // A hazard explains an undefined pattern better than the reverse.
  if (pattern.tensor) CheckOrder(core, kVector, choice, false);
  const Lanes in = Read(core, source), bits = Read(core, choice);
  Int length = 0;
  for (Int repeat = 0; repeat < repeats; ++repeat) {
    const Int here = repeat == repeats - 1 ? last_lanes : lanes,
              row = repeat * src.repeat_stride * kBlockBytes;
    for (Int lane = 0; lane < here; lane += 8) {
      const unsigned wanted = 0xFF >> Most(lane + 8 - here, 0);
      const Int byte = repeat * pattern_step + lane / 8;
      if (pattern.tensor && (wanted & ~bits.defined[byte])) {
        Fail(Rule::kUndefined, "bit %ld of the pattern comes from bytes that were never written",
             lane + __builtin_ctz(wanted & ~bits.defined[byte]));
      }
      unsigned eight = wanted & (pattern.tensor ? bits.data[byte] : kPatterns[builtin]);
      if (!eight) continue;
      const Int first = row + (src.block_stride == 1 ? lane * size : byte_of(lane));
      WithWord(size, [&](auto word) {
        for (; eight; eight &= eight - 1, ++length) {
          const Int from = first + __builtin_ctz(eight) * sizeof(word);
          memcpy(kept.data + length * sizeof(word), in.data + from, sizeof(word));
          memcpy(kept.defined + length * sizeof(word), in.defined + from, sizeof(word));
        }
      });
    }
  }

  Span target = DenseSpan(core, "dst", dst, 0, length * size);
  if (length == 0) target = Span();
  CheckOverlap(core, target, source, Sharing::kNarrowing);
  CheckOverlap(core, target, choice, Sharing::kNone);
  UseVector(core, target, {&source, &choice}, kCompactCost(CeilDiv(total * size, kRepeatBytes)));
  // The scalar unit waits for the count. Of a built-in pattern, nobody reads it.
  if (pattern.tensor) core.timeline.Order(kVector, kScalar);
  memcpy(core.memory.data + target.begin, kept.data, length * size);
  memcpy(core.memory.defined + target.begin, kept.defined, length * size);
  return length;
}

}  // namespace ms_ops::emu
