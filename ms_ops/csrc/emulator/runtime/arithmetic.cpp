// Lane-by-lane arithmetic, bit operations and the library routines.
#include <math.h>
#include <string.h>

#include <type_traits>

#include "numbers.h"
#include "spans.h"

namespace ms_ops::emu {

// uint64_t is left out on 950: it has no wide type here.
constexpr Types kWideInts = kInts16 | kInts32 | SetOf(kInt64);

static Support SupportOf(Op op, bool with_scalar) {
  const Types wide = with_scalar ? SetOf(kInt16, kInt32, kInt64) : kWideInts;
  switch (op) {
    case Op::kAdd:
    case Op::kSub:
    case Op::kMax:
    case Op::kMin:
      return {kArithmetic, kArithmetic, kReals | kBrain | kInts8 | wide};
    case Op::kMul:
      return {kArithmetic, kArithmetic, kReals | kBrain | wide};
    case Op::kDiv:
      return {kReals, kReals, kReals | kWideInts};
    case Op::kAnd:
    case Op::kOr:
    case Op::kNot:
      return {kInts16, kInts16, kInts};
    case Op::kShiftLeft:
    case Op::kShiftRight:
      return {kInts16 | kInts32, kNoTypes, kInts8 | kWideInts};
    case Op::kAbs:
      return {kReals, kReals, kArithmetic | SetOf(kInt8, kInt64)};
    case Op::kRelu:
      return {kReals | SetOf(kInt32), kReals | SetOf(kInt32), kReals | SetOf(kInt32, kInt64)};
    default:
      return {kReals, kReals, kReals};
  }
}

// The device's reciprocals are table look-ups, good to about three decimal digits.
static inline float Coarse(float value) {
  return __builtin_bit_cast(
      float, (__builtin_bit_cast(uint32_t, value) + (value == value ? 0x2000 : 0)) & ~0x3FFFu);
}

// `c` is the old value of dst, for the operations that use it.
template <typename T>
static void Calculate(Op op, T* out, const T* a, const T* b, const T* c, Int count) {
  const auto each = [=](auto lane) {
    MS_OPS_LANEWISE
    for (Int i = 0; i < count; ++i) out[i] = lane(i);
  };
  switch (op) {
    case Op::kAdd:
      return each([=](Int i) { return a[i] + b[i]; });
    case Op::kSub:
      return each([=](Int i) { return a[i] - b[i]; });
    case Op::kMul:
      return each([=](Int i) { return a[i] * b[i]; });
    case Op::kMax:
      return each([=](Int i) { return Larger(a[i], b[i]); });
    case Op::kMin:
      return each([=](Int i) { return Smaller(a[i], b[i]); });
    case Op::kRelu:
      return each([=](Int i) { return Larger(a[i], T{0}); });
    default:
      break;
  }
  if constexpr (std::is_integral_v<T>) {
    const int shift = b ? b[0] : 0;
    const bool gone = shift >= static_cast<int>(8 * sizeof(T));
    switch (op) {
      case Op::kDiv:
        return each([=](Int i) { return b[i] == 0 ? T{-1} : b[i] == -1 ? -a[i] : a[i] / b[i]; });
      case Op::kAbs:
        return each([=](Int i) { return a[i] < 0 ? -a[i] : a[i]; });
      case Op::kShiftLeft:
        return each(
            [=](Int i) { return gone ? 0 : static_cast<std::make_unsigned_t<T>>(a[i]) << shift; });
      default:
        return each([=](Int i) { return a[i] >> (gone ? 8 * sizeof(T) - 1 : shift); });
    }
  } else {
    switch (op) {
      case Op::kDiv:
        return each([=](Int i) { return a[i] / b[i]; });
      case Op::kAbs:
        return each([=](Int i) { return fabsf(a[i]); });
      case Op::kLeakyRelu:
        return each([=](Int i) { return a[i] * (a[i] < 0 ? b[i] : 1.0f); });
      case Op::kSqrt:
        return each([=](Int i) { return sqrtf(a[i]); });
      case Op::kRsqrt:
        return each([=](Int i) { return Coarse(1 / sqrtf(a[i])); });
      case Op::kReciprocal:
        return each([=](Int i) { return Coarse(1 / a[i]); });
      case Op::kMulAddDst:
        return each([=](Int i) { return a[i] * b[i] + c[i]; });
      case Op::kFusedMulAdd:
        return each([=](Int i) { return a[i] * c[i] + b[i]; });
      case Op::kFloor:
        return RoundToWhole(out, a, RoundMode::CAST_FLOOR, count);
      case Op::kCeil:
        return RoundToWhole(out, a, RoundMode::CAST_CEIL, count);
      case Op::kRound:
        return RoundToWhole(out, a, RoundMode::CAST_RINT, count);
      case Op::kTrunc:
        return RoundToWhole(out, a, RoundMode::CAST_TRUNC, count);
      default:
        break;
    }
    float (*const function)(float) = op == Op::kExp   ? expf
                                     : op == Op::kLn  ? logf
                                     : op == Op::kSin ? sinf
                                                      : cosf;
    for (Int i = 0; i < count; ++i) out[i] = function(a[i]);
  }
}

// A bit of the result is defined as soon as one defined operand decides it.
static void Bitwise(Op op, Lanes out, Lanes a, Lanes b, Int bytes) {
  if (op == Op::kNot) {
    memmove(out.defined, a.defined, bytes);
    MS_OPS_LANEWISE
    for (Int i = 0; i < bytes; ++i) out.data[i] = ~a.data[i];
    return;
  }
  // Or is And on the complements.
  const uint8_t flip = op == Op::kOr ? 0xFF : 0;
  MS_OPS_LANEWISE
  for (Int i = 0; i < bytes; ++i) {
    const uint8_t x = a.data[i] ^ flip, y = b.data[i] ^ flip, has_x = a.defined[i],
                  has_y = b.defined[i];
    out.data[i] = (x & y) ^ flip;
    out.defined[i] = (has_x & has_y) | (has_x & ~x) | (has_y & ~y);
  }
}

static void Apply(Core& core, Op op, Type type, const Span& target, const Span& first,
                  const Operand& b, const Span& second, Int count) {
  const bool accumulates = op == Op::kMulAddDst || op == Op::kFusedMulAdd;
  const Lanes x = Read(core, first), y = Read(core, second);
  const Lanes out = accumulates ? Read(core, target) : Reserve(core, target);
  const int size = kSizeOf[type];
  if (op == Op::kAnd || op == Op::kOr || op == Op::kNot) {
    Bitwise(op, out, x, y, count * size);
  } else {
    PropagateDefined(core, out.defined, size,
                     {x.defined, y.defined, accumulates ? out.defined : nullptr}, size, count);
    WithWideType(type, [&](auto zero) {
      using T = decltype(zero);
      T* wide = IsWide(type) ? reinterpret_cast<T*>(out.data) : core.Scratch<T>(count);
      Calculate(op, wide, static_cast<const T*>(Widen(core, type, x.data, count)),
                static_cast<const T*>(WideOperand(core, b, y.data, count)),
                static_cast<const T*>(accumulates ? Widen(core, type, out.data, count) : nullptr),
                count);
      Narrow(type, out.data, wide, count);
    });
  }
  Commit(core, target, out);
}

// The one dependence between repeats that the device honours: folding src0 into dst through src1.
static bool IsFold(Op op, const Operand& dst, const Operand& b, const Shape& shape) {
  return op <= Op::kMin && op != Op::kDiv && (SetOf(dst.type) & (kReals | SetOf(kInt32))) &&
         b.tensor && !shape.counted && shape.repeats > 1 &&
         b.tensor->address == dst.tensor->address && b.block_stride == dst.block_stride &&
         b.repeat_stride == 0 && dst.repeat_stride == 0;
}

static void Fold(Core& core, Op op, const Operand& dst, const Operand& a, const Shape& shape) {
  Local row = *a.tensor;
  const Operand source{&row, a.type, a.block_stride, 0, nullptr};
  for (Int repeat = 0; repeat < shape.repeats;
       ++repeat, row.address += a.repeat_stride * kBlockBytes) {
    const LaneMask mask = shape.MaskOf(repeat);
    const Shape one{1, shape.lanes, shape.pitch, mask, mask, shape.pitch, false, false};
    const Span total = SpanOf(core, "dst", dst, one);
    core.scratch_used = 0;
    Apply(core, op, dst.type, total, SpanOf(core, "src0", source, one), dst, total, one.count);
  }
}

static VectorCost CostOf(Op op, bool two_tensors) {
  if (op == Op::kDiv) return kDivideCost;
  if (op == Op::kSqrt || op == Op::kExp || op == Op::kLn) return kRootCost;
  if (op == Op::kSin || op == Op::kCos) return kPeriodicCost;
  return two_tensors || op == Op::kMulAddDst ? kBinaryCost : kUnaryCost;
}

void Elementwise(const char* call, Op op, const Operand& dst, const Operand& a, const Operand& b,
                 const Extent& extent, Site site) {
  Core& core = Issue(call, site);
  core.Require(SupportOf(op, b.scalar), dst.type);
  const int size = kSizeOf[dst.type];
  if (op == Op::kShiftLeft || op == Op::kShiftRight) {
    WithWideType(b.type, [&](auto zero) {
      InRange("the shift", *static_cast<const decltype(zero)*>(Widen(core, b.type, b.scalar, 1)), 0,
              8 * size);
    });
  }
  const Shape shape = ShapeOf(core, extent, size, size);
  const Span target = SpanOf(core, "dst", dst, shape);
  const Span first = SpanOf(core, b.tensor ? "src0" : "src", a, shape),
             second = SpanOf(core, "src1", b, shape);
  const bool fold = IsFold(op, dst, b, shape);
  CheckOverlap(core, target, first, Sharing::kInPlace);
  if (!fold) CheckOverlap(core, target, second, Sharing::kInPlace);
  if (target.shape && (op == Op::kMulAddDst || op == Op::kFusedMulAdd))
    CheckOverlap(core, target, target, Sharing::kInPlace);
  UseVector(core, target, {&first, &second}, CostOf(op, b.tensor)(shape.repeats));
  if (fold) return Fold(core, op, dst, a, shape);
  Apply(core, op, dst.type, target, first, b, second, shape.count);
}

void Assign(const Operand& dst, const Expression& expression) {
  const auto& [call, op, mode, compares, a, b, site] = expression;
  const int size = kSizeOf[a.type];
  if (compares) return CompareLanes(*dst.tensor, a, b, mode, Extent(a.tensor->bytes / size), site);
  // These two take 32-bit integers on every chip, as pairs of 16-bit ones.
  const bool halved = (op == Op::kAnd || op == Op::kOr) && (SetOf(a.type) & kInts32);
  const Type type = halved ? kUint16 : a.type;
  Elementwise(call, op, {dst.tensor, type}, {a.tensor, type}, {b.tensor, type},
              Extent(dst.tensor->bytes / kSizeOf[type]), site);
}

// The least scratch, in bytes, with which the vendor's routines make progress.
static Int RoutineScratch(const Core& core, Op op, Type type) {
  if (op == Op::kSin || op == Op::kCos) return (type == kHalf ? 8 : 3) * kRepeatBytes;
  if (op == Op::kRound) return ((type == kHalf) + (core.chip.arch == k310P)) * kRepeatBytes;
  return (type == kHalf ? 2 : op == Op::kFloor ? 0 : 1) * kRepeatBytes;
}

void Routine(const char* call, Op op, const Operand& dst, const Operand& src, const Local* scratch,
             Int count, Site site) {
  Core& core = Issue(call, site);
  core.Require({kReals, kReals, kReals}, dst.type);
  const Shape shape = CountedShape(count, kSizeOf[dst.type]);
  const Span target = SpanOf(core, "dst", dst, shape), source = SpanOf(core, "src", src, shape);
  CheckOverlap(core, target, source, Sharing::kNone);

  // Without a scratch tensor, a routine borrows the UB that no buffer has taken.
  const Int room = scratch ? scratch->bytes : core.chip.usable_ub - core.buffers.back().end;
  const Int needed = RoutineScratch(core, op, dst.type);
  if (room < needed)
    Fail(Rule::kResources, "it needs %ld bytes of scratch UB, and has %ld", needed, room);
  if (scratch && room > 0) {
    const Span spoiled = DenseSpan(core, "the scratch tensor", *scratch, 0, room);
    CheckOverlap(core, spoiled, source, Sharing::kNone);
    CheckOverlap(core, spoiled, target, Sharing::kNone);
    CheckOrder(core, kVector, spoiled, true);
    Record(core, kVectorWrite, spoiled);
    memset(core.memory.defined + spoiled.begin, 0, room);
  }
  const bool periodic = op == Op::kSin || op == Op::kCos;
  UseVector(core, target, {&source}, CostOf(op, false)(shape.repeats));
  if (periodic) {
    const Lanes in = Read(core, source);
    const float* angles = static_cast<const float*>(Widen(core, src.type, in.data, count));
    const int size = source.element_bytes;
    for (Int i = 0; i < count; ++i) {
      if (fabsf(angles[i]) > 65504 && isfinite(angles[i]) &&
          AllDefined(in.defined + i * size, size)) {
        Fail(Rule::kParameter, "element %ld is %g, outside -65504..65504", i, angles[i]);
      }
    }
  }
  Apply(core, op, dst.type, target, source, {}, Span(), count);
}

void Progression(const char* call, const Operand& dst, const void* first, const void* step,
                 const Extent& extent, Site site) {
  Core& core = Issue(call, site);
  core.Require({kArithmetic, kArithmetic, kArithmetic | SetOf(kInt8, kInt64)}, dst.type);
  const int size = kSizeOf[dst.type];
  Shape shape = ShapeOf(core, extent, size);
  // Before 950 the scalar unit writes the first block, and waits for nothing. CreateVecIndex always
  // writes all of that block and then syncs; ArithProgression syncs only if there is more to do.
  const bool by_scalar = core.chip.arch != k950, whole_block = !strcmp(call, "CreateVecIndex");
  if (by_scalar && whole_block && shape.counted)
    shape = CountedShape(Most(shape.count, kBlockBytes / size), size);
  const Span target = SpanOf(core, "dst", dst, shape);
  if (by_scalar) {
    const Span head = DenseSpan(core, "the first block of dst", *dst.tensor, 0,
                                Least(shape.count * size, kBlockBytes));
    CheckOrder(core, kScalar, head, true);
    Record(core, kScalarWrite, head);
    core.timeline.Work(kScalar, (head.end - head.begin) / size * kUbElementCycles);
  }
  if (!by_scalar || whole_block || shape.count * size > kBlockBytes) {
    if (by_scalar) core.Order({kScalar, kVector});
    // It fills a repeat block by block, and then adds to that for each further repeat.
    const Int calls = by_scalar ? Least(CeilDiv(shape.count * size, kBlockBytes), 8) : 1;
    UseVector(core, target, {}, (calls - 1) * kUnaryCost(1) + kUnaryCost(shape.repeats));
  }
  const Lanes out = Reserve(core, target);
  WithWideType(dst.type, [&](auto zero) {
    using T = decltype(zero);
    const T start = *static_cast<const T*>(Widen(core, dst.type, first, 1));
    const T stride = *static_cast<const T*>(Widen(core, dst.type, step, 1));
    T* values = core.Scratch<T>(shape.count);
    for (int i = 0; i < shape.count; ++i) values[i] = start + i * stride;
    Narrow(dst.type, out.data, values, shape.count);
  });
  memset(out.defined, 0xFF, shape.count * target.element_bytes);
  Commit(core, target, out);
}

}  // namespace ms_ops::emu
