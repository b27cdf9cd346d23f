// Cast and ScalarCast: which conversions each chip has, and how they round and saturate.
#include <math.h>

#include "numbers.h"
#include "spans.h"

namespace ms_ops::emu {

using Modes = unsigned;
constexpr Modes kPlain = SetOf(RoundMode::CAST_NONE), kEven = SetOf(RoundMode::CAST_RINT),
                kOdd = SetOf(RoundMode::CAST_ODD);
constexpr Modes kDirected = SetOf(RoundMode::CAST_FLOOR, RoundMode::CAST_CEIL,
                                  RoundMode::CAST_ROUND, RoundMode::CAST_TRUNC);
constexpr Modes kRounded = kEven | kDirected;
constexpr const char* kModeNames[] = {"CAST_NONE",  "CAST_RINT",  "CAST_FLOOR", "CAST_CEIL",
                                      "CAST_ROUND", "CAST_TRUNC", "CAST_ODD"};

struct Conversion {
  Types from, to;
  Modes on[3];  // 910B, 310P, 950
};

constexpr Conversion kConversions[] = {
    {SetOf(kHalf), SetOf(kFloat), {kPlain, kPlain, kPlain}},
    {SetOf(kFloat),
     SetOf(kHalf),
     {kPlain | kRounded | kOdd, kPlain | kOdd, kPlain | kRounded | kOdd}},
    {kReals, SetOf(kInt32), {kRounded, kRounded, kRounded}},
    {SetOf(kInt32), SetOf(kFloat), {kPlain | kRounded, kPlain, kPlain | kRounded}},
    {SetOf(kFloat), SetOf(kFloat, kBfloat16, kInt16, kInt64), {kRounded, 0, kRounded}},
    {SetOf(kHalf), SetOf(kInt16), {kRounded, kEven, kRounded}},
    {SetOf(kHalf), kInts8, {kPlain | kRounded, kPlain | kDirected, kPlain | kRounded}},
    {kInts8, SetOf(kHalf), {kPlain, kPlain, kPlain}},
    {SetOf(kInt16), SetOf(kHalf), {kPlain | kRounded, kPlain, kPlain | kRounded}},
    {SetOf(kInt16, kBfloat16), SetOf(kFloat), {kPlain, 0, kPlain}},
    {kBrain, SetOf(kInt32), {kRounded, 0, kRounded}},
    {SetOf(kInt32), SetOf(kInt16, kInt64), {kPlain, 0, kPlain}},
    {SetOf(kInt64), SetOf(kInt32), {kPlain, 0, kPlain}},
    {SetOf(kInt64), SetOf(kFloat), {kRounded, 0, kRounded}},
    {SetOf(kHalf), kBrain, {0, 0, kRounded}},
    {kBrain, SetOf(kHalf), {0, 0, kRounded}},
    {SetOf(kInt8), SetOf(kInt16, kInt32), {0, 0, kPlain}},
    {SetOf(kUint8), SetOf(kUint16, kUint32), {0, 0, kPlain}},
    {SetOf(kInt16), SetOf(kUint8, kInt32, kUint32), {0, 0, kPlain}},
    {SetOf(kUint16), SetOf(kUint8, kUint32), {0, 0, kPlain}},
    {SetOf(kInt32), SetOf(kUint8, kUint16), {0, 0, kPlain}},
    {SetOf(kUint32), SetOf(kUint8, kInt16, kUint16), {0, 0, kPlain}},
};

[[noreturn]] static void NoConversion(const Core& core, Type from, Type to, RoundMode mode) {
  Fail(Rule::kUnsupported, "%s cannot convert %s to %s with %s", core.chip.name, kTypeNames[from],
       kTypeNames[to], kModeNames[static_cast<int>(mode)]);
}

static void RequireConversion(const Core& core, Type from, Type to, RoundMode mode) {
  for (const Conversion& row : kConversions) {
    if ((row.from & SetOf(from)) && (row.to & SetOf(to)) && (row.on[core.chip.arch] & SetOf(mode)))
      return;
  }
  NoConversion(core, from, to, mode);
}

// The value of type `to` that `mode` picks for `value`. A long double holds any int64_t.
static float RoundToPrecision(long double value, Type to, RoundMode mode) {
  if (value == 0 || !isfinite(value)) return value;
  const int fraction_bits = to == kHalf ? 10 : to == kBfloat16 ? 7 : 23;
  const int top_exponent = to == kHalf ? 15 : 127;
  const long double unit = ldexpl(1, Most(ilogbl(value), 1 - top_exponent) - fraction_bits);
  const long double units = value / unit, whole = truncl(units);
  long double rounded = rintl(units);
  if (mode == RoundMode::CAST_FLOOR) rounded = floorl(units);
  if (mode == RoundMode::CAST_CEIL) rounded = ceill(units);
  if (mode == RoundMode::CAST_ROUND) rounded = roundl(units);
  if (mode == RoundMode::CAST_TRUNC) rounded = whole;
  if (mode == RoundMode::CAST_ODD)
    rounded = whole != units && fmodl(whole, 2) == 0 ? whole + copysignl(1, units) : whole;
  // Rounding towards zero stops at the largest finite value.
  const bool inwards = mode == RoundMode::CAST_TRUNC || mode == RoundMode::CAST_ODD ||
                       mode == (value > 0 ? RoundMode::CAST_FLOOR : RoundMode::CAST_CEIL);
  const long double largest = ldexpl(2 - ldexpl(1, -fraction_bits), top_exponent);
  return inwards && fabsl(value) > largest ? copysignl(largest, value) : rounded * unit;
}

template <typename From>
static void ToReal(Core& core, Type to, void* target, const From* source, RoundMode mode,
                   Int count) {
  float* values = core.Scratch<float>(count);
  if (mode == RoundMode::CAST_NONE || mode == RoundMode::CAST_RINT) {
    for (Int i = 0; i < count; ++i) values[i] = source[i];
  } else {
    for (Int i = 0; i < count; ++i) values[i] = RoundToPrecision(source[i], to, mode);
  }
  Narrow(to, target, values, count);
}

// NaN becomes 0, and what is out of range the nearest end of it.
template <typename To>
static To* Saturated(Core& core, const float* whole, Int count) {
  constexpr To kLargest = sizeof(To) == 4 ? INT32_MAX : INT64_MAX;
  constexpr float kLimit = static_cast<float>(kLargest);
  To* values = core.Scratch<To>(count);
  for (Int i = 0; i < count; ++i) {
    const To inside = static_cast<To>(fabsf(whole[i]) < kLimit ? whole[i] : 0.0f);
    values[i] = whole[i] >= kLimit ? kLargest : whole[i] <= -kLimit ? -kLargest - 1 : inside;
  }
  return values;
}

template <typename From>
static void ToInteger(Type to, void* target, const From* source, Int count) {
  const int bits = 8 * kSizeOf[to];
  const bool is_signed = SetOf(to) & SetOf(kInt8, kInt16, kInt32, kInt64);
  const Int largest =
      Least(UINT64_MAX >> (64 - bits + is_signed), sizeof(From) == 4 ? INT32_MAX : INT64_MAX);
  const From high = largest, low = is_signed ? -largest - 1 : 0;
  WithWord(kSizeOf[to], [=](auto zero) {
    auto* words = static_cast<decltype(zero)*>(target);
    for (Int i = 0; i < count; ++i) words[i] = Smaller(Larger(source[i], low), high);
  });
}

static void ConvertElements(Core& core, Type to, void* target, Type from, const void* source,
                            RoundMode mode, Int count) {
  const void* wide = Widen(core, from, source, count);
  if (IsReal(from) && (from == to || !IsReal(to))) {
    float* whole = core.Scratch<float>(count);
    RoundToWhole(whole, static_cast<const float*>(wide), mode, count);
    if (from == to) return Narrow(to, target, whole, count);
    if (to == kInt64) return Narrow(to, target, Saturated<int64_t>(core, whole, count), count);
    return ToInteger(to, target, Saturated<int32_t>(core, whole, count), count);
  }
  WithWideType(from, [&](auto zero) {
    using From = decltype(zero);
    if (IsReal(to)) return ToReal(core, to, target, static_cast<const From*>(wide), mode, count);
    if constexpr (From(0.5) == 0) ToInteger(to, target, static_cast<const From*>(wide), count);
  });
}

void Convert(const Operand& dst, const Operand& src, RoundMode mode, const Extent& extent,
             Site site) {
  Core& core = Issue("Cast", site);
  RequireConversion(core, src.type, dst.type, mode);
  const int to_bytes = kSizeOf[dst.type], from_bytes = kSizeOf[src.type];
  const Shape shape =
      ShapeOf(core, extent, Most(to_bytes, from_bytes), Least(to_bytes, from_bytes));
  const Span target = SpanOf(core, "dst", dst, shape), source = SpanOf(core, "src", src, shape);
  CheckOverlap(core, target, source, Sharing::kNarrowing);
  UseVector(core, target, {&source}, kUnaryCost(shape.repeats));
  const Lanes in = Read(core, source), out = Reserve(core, target);
  PropagateDefined(core, out.defined, to_bytes, {in.defined}, from_bytes, shape.count);
  ConvertElements(core, dst.type, out.data, src.type, in.data, mode, shape.count);
  Commit(core, target, out);
}

void CastScalar(void* target, Type to, float value, RoundMode mode, Site site) {
  Core& core = Issue("ScalarCast", site);
  const Modes modes = to == kInt32  ? kRounded & ~SetOf(RoundMode::CAST_TRUNC)
                      : to == kHalf ? kOdd
                                    : 0;
  if (!(modes & SetOf(mode))) NoConversion(core, kFloat, to, mode);
  ConvertElements(core, to, target, kFloat, &value, mode, 1);
}

}  // namespace ms_ops::emu
