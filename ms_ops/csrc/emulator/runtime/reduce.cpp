// Reductions. Sums add neighbours in a binary tree, rounding each step to the element type.
#include <string.h>

#include "numbers.h"
#include "spans.h"

namespace ms_ops::emu {

// A source, packed at its full pitch and widened.
template <typename T>
struct Terms {
  const T* values;
  const uint8_t* defined;  // one flag per lane
  const Shape& shape;
  Type type;
};

template <typename T>
struct Result {
  T value;
  Int index;  // from the first lane reduced
  bool defined;
};

template <typename T>
static T TreeSum(T* terms, Int count, Type type) {
  for (; count > 1; count = (count + 1) / 2) {
    for (Int i = 0; i < count / 2; ++i) terms[i] = terms[2 * i] + terms[2 * i + 1];
    if (count % 2) terms[count / 2] = terms[count - 1];
    if (type != kHalf) continue;
    for (Int i = 0; i < count / 2; ++i)
      terms[i] = HalfToFloat(FloatToHalf(Smaller<T>(Larger<T>(terms[i], -65504), 65504)));
  }
  return terms[0];
}

// Reduces the active lanes among `count` from `first`. With none, the result is undefined.
template <typename T>
static Result<T> ReduceLanes(Reduction reduction, const Terms<T>& terms, Int first, Int count,
                             T* scratch) {
  count = Least(count, terms.shape.count - first);
  Result<T> result{0, -1, true};
  const T* values = terms.values + first;
  for (Int i = 0; i < count; ++i) {
    const bool active = terms.shape.Active(first + i);
    if (reduction == Reduction::kSum) scratch[i] = active ? values[i] : 0;
    if (!active) continue;
    result.defined &= terms.defined[first + i] != 0;
    // Strict comparisons keep the lowest index on ties. The first NaN wins.
    const bool beats =
        reduction == Reduction::kMax ? !(values[i] <= result.value) : !(values[i] >= result.value);
    if (result.index < 0 || (beats && result.value == result.value)) {
      result.value = values[i];
      result.index = i;
    }
  }
  if (result.index < 0) return {0, 0, false};
  if (reduction == Reduction::kSum) result.value = TreeSum(scratch, count, terms.type);
  return result;
}

template <typename Visit>
static void WithTerms(Core& core, const Operand& src, const Span& source, const Shape& shape,
                      Visit visit) {
  const Lanes in = Read(core, source);
  uint8_t* flags = core.Scratch<uint8_t>(shape.count);
  PropagateDefined(core, flags, 1, {in.defined}, source.element_bytes, shape.count);
  WithWideType(src.type, [&](auto zero) {
    using T = decltype(zero);
    visit(Terms<T>{static_cast<const T*>(Widen(core, src.type, in.data, shape.count)), flags, shape,
                   src.type},
          core.Scratch<T>(shape.count));
  });
}

// An index is stored as the raw bits of an unsigned integer as wide as the elements.
template <typename T>
static void StoreResult(Lanes out, Type type, const Result<T>& result, ReduceOrder order) {
  const int size = kSizeOf[type];
  const bool pair =
      order == ReduceOrder::ORDER_VALUE_INDEX || order == ReduceOrder::ORDER_INDEX_VALUE;
  if (order != ReduceOrder::ORDER_ONLY_INDEX)
    Narrow(type, out.data + (order == ReduceOrder::ORDER_INDEX_VALUE ? size : 0), &result.value, 1);
  if (order != ReduceOrder::ORDER_ONLY_VALUE)
    memcpy(out.data + (order == ReduceOrder::ORDER_VALUE_INDEX ? size : 0), &result.index, size);
  memset(out.defined, result.defined ? 0xFF : 0, pair ? 2 * size : size);
}

static VectorCost CostOf(Reduction reduction, ReduceScope scope) {
  if (scope == ReduceScope::kBlock) return kBlockReduceCost;
  return reduction == Reduction::kSum ? kSumCost : kExtremeCost;
}

void ReduceParts(const char* call, Reduction reduction, ReduceScope scope, ReduceOrder order,
                 const Local& dst, Int dst_stride, const Operand& src, const Extent& extent,
                 Site site) {
  Core& core = Issue(call, site);
  core.Require({kReals, kReals, scope == ReduceScope::kRepeat ? kWords : kReals}, src.type);
  const bool pair =
      order == ReduceOrder::ORDER_VALUE_INDEX || order == ReduceOrder::ORDER_INDEX_VALUE;
  if (core.chip.arch == k310P && scope == ReduceScope::kRepeat && reduction != Reduction::kSum &&
      !pair) {
    Fail(Rule::kUnsupported, "ascend310p always stores both the value and the index");
  }
  InRange("dstRepStride", dst_stride, 0, 65535);
  const int size = kSizeOf[src.type];
  if (order == ReduceOrder::ORDER_ONLY_INDEX && size == 2)
    Fail(Rule::kUnsupported, "the emulator has ORDER_ONLY_INDEX for 32-bit types only");
  const Shape shape = ShapeOf(core, extent, size);
  const Span source = SpanOf(core, "src", src, shape, 65535);

  // dstRepStride counts whole repeats' results.
  const Int part_lanes = scope == ReduceScope::kRepeat  ? shape.lanes
                         : scope == ReduceScope::kBlock ? kBlockBytes / size
                                                        : 2;
  const Int result_bytes = pair ? 2 * size : size,
            row_bytes = shape.lanes / part_lanes * result_bytes;
  // Only 910B leaves alone the results of the parts that the mask excludes.
  const auto parts_of = [&](Int repeat) {
    return CeilDiv(core.chip.arch == k910B ? Reach(shape.MaskOf(repeat)) : shape.lanes, part_lanes);
  };
  const auto row_of = [&](Int repeat) {
    return DenseSpan(core, "dst", dst, repeat * dst_stride * row_bytes,
                     parts_of(repeat) * result_bytes, Least(row_bytes, kBlockBytes));
  };
  for (Int repeat = 0; repeat < shape.repeats; ++repeat) {
    const Span row = row_of(repeat);
    if (dst.address != source.begin) CheckOverlap(core, row, source, Sharing::kInPlace);
    CheckOrder(core, kVector, row, true);
  }
  UseVector(core, Span(), {&source}, CostOf(reduction, scope)(shape.repeats));

  WithTerms(core, src, source, shape, [&](const auto& terms, auto* scratch) {
    for (Int repeat = 0; repeat < shape.repeats; ++repeat) {
      const Span row = row_of(repeat);
      Record(core, kVectorWrite, row);
      Lanes out = Reserve(core, row);
      for (Int part = 0, parts = parts_of(repeat); part < parts;
           ++part, out.data += result_bytes, out.defined += result_bytes) {
        StoreResult(out, src.type,
                    ReduceLanes(reduction, terms, repeat * shape.pitch + part * part_lanes,
                                part_lanes, scratch),
                    order);
      }
    }
  });
}

void ReduceAll(const char* call, Reduction reduction, bool with_index, const Local& dst,
               const Operand& src, const Local& work, const Extent& extent, Site site) {
  Core& core = Issue(call, site);
  core.Require(
      {kReals, kReals,
       reduction == Reduction::kSum ? kReals | kInts32 | SetOf(kInt64) : kWords | SetOf(kInt64)},
      src.type);
  const int size = kSizeOf[src.type];
  const Shape shape = ShapeOf(core, extent, size);
  if (with_index && size == 2) InRange("the count, with a 16-bit index,", shape.count, 1, 65536);
  const Int result_bytes = reduction == Reduction::kSum ? size : 2 * size;
  const Span source = SpanOf(core, "src", src, shape, 65535),
             target = DenseSpan(core, "dst", dst, 0, result_bytes, result_bytes);
  // The work tensor holds a result per repeat and, to trace an index back, those of later rounds.
  Int work_bytes = RoundUp(shape.repeats * result_bytes, kBlockBytes);
  for (Int round = work_bytes; with_index && round > result_bytes;) {
    round = CeilDiv(round, kRepeatBytes) * result_bytes;
    work_bytes += RoundUp(round, kBlockBytes);
  }
  const Span spoiled = DenseSpan(core, "the work tensor", work, 0, work_bytes);
  if (spoiled.begin != source.begin) CheckOverlap(core, spoiled, source, Sharing::kInPlace);
  CheckOrder(core, kVector, spoiled, true);
  // Each round reduces the results of the one before.
  const VectorCost round_cost = CostOf(reduction, ReduceScope::kRepeat);
  Int cycles = round_cost(shape.repeats);
  for (Int repeats = shape.repeats; repeats > 1;) {
    repeats = CeilDiv(repeats * result_bytes, kRepeatBytes);
    cycles += round_cost(repeats);
  }
  UseVector(core, target, {&source}, cycles);
  Record(core, kVectorWrite, spoiled);

  WithTerms(core, src, source, shape, [&](const auto& terms, auto* scratch) {
    auto result = ReduceLanes(reduction, terms, 0, shape.count, scratch);
    // The index counts from the start of src, so it includes the gaps between repeats.
    if (!shape.counted)
      result.index = result.index / shape.pitch * src.repeat_stride * (kBlockBytes / size) +
                     result.index % shape.pitch;
    memset(core.memory.defined + spoiled.begin, 0, work_bytes);
    memset(core.memory.defined + target.begin, 0, result_bytes);
    StoreResult(Reserve(core, target), src.type, result,
                with_index ? ReduceOrder::ORDER_VALUE_INDEX : ReduceOrder::ORDER_ONLY_VALUE);
  });
}

}  // namespace ms_ops::emu
