#include "numbers.h"

#include <math.h>
#include <string.h>

#include "spans.h"

namespace ms_ops::emu {

static inline uint32_t BitsOf(float value) { return __builtin_bit_cast(uint32_t, value); }
static inline float FromBits(uint32_t bits) { return __builtin_bit_cast(float, bits); }

static inline float ExpandHalf(uint16_t bits) {
  const uint32_t magnitude = bits & 0x7FFFu, shifted = magnitude << 13;
  const uint32_t normal = shifted + (magnitude >= 0x7C00 ? 224u << 23 : 112u << 23);
  const uint32_t subnormal = BitsOf(static_cast<int32_t>(magnitude) * 0x1p-24f);
  return FromBits((magnitude < 0x400 ? subnormal : normal) | (bits & 0x8000u) << 16);
}

static inline uint16_t ShrinkToHalf(float value) {
  const int32_t magnitude = BitsOf(value) & 0x7FFFFFFF;
  // Adding 0.5 leaves the bits of a subnormal half, rounded, at the bottom of the mantissa.
  const uint32_t subnormal = BitsOf(FromBits(magnitude) + 0.5f) - BitsOf(0.5f);
  const uint32_t normal = (magnitude - (112u << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13;
  const uint32_t special = magnitude > 0x7F800000 ? 0x7E00 : 0x7C00;
  const uint32_t finite = magnitude < 113 << 23 ? subnormal : normal;
  return (magnitude >= 143 << 23 ? special : finite) | (BitsOf(value) >> 16 & 0x8000);
}

static inline uint16_t ShrinkToBfloat16(float value) {
  const uint32_t bits = BitsOf(value);
  return (value != value ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

uint16_t FloatToHalf(float value) { return ShrinkToHalf(value); }
float HalfToFloat(uint16_t bits) { return ExpandHalf(bits); }
uint16_t FloatToBfloat16(float value) { return ShrinkToBfloat16(value); }

template <typename To, typename From, typename Convert>
static void* Map(void* target, const void* source, Int count, Convert convert) {
  MS_OPS_LANEWISE
  for (Int i = 0; i < count; ++i)
    static_cast<To*>(target)[i] = convert(static_cast<const From*>(source)[i]);
  return target;
}

constexpr auto kUnchanged = [](auto value) { return value; };

const void* Widen(Core& core, Type type, const void* elements, Int count) {
  if (IsWide(type)) return elements;
  void* wide = core.Scratch<int32_t>(type == kUint32 ? 2 * count : count);
  switch (type) {
    case kInt8:
      return Map<int32_t, int8_t>(wide, elements, count, kUnchanged);
    case kUint8:
      return Map<int32_t, uint8_t>(wide, elements, count, kUnchanged);
    case kInt16:
      return Map<int32_t, int16_t>(wide, elements, count, kUnchanged);
    case kUint16:
      return Map<int32_t, uint16_t>(wide, elements, count, kUnchanged);
    case kUint32:
      return Map<int64_t, uint32_t>(wide, elements, count, kUnchanged);
    case kHalf:
      return Map<float, uint16_t>(wide, elements, count,
                                  [](uint16_t bits) { return ExpandHalf(bits); });
    default:
      return Map<uint32_t, uint16_t>(wide, elements, count,
                                     [](uint32_t bits) { return bits << 16; });
  }
}

void Narrow(Type type, void* elements, const void* wide, Int count) {
  if (IsWide(type)) {
    if (elements != wide) memcpy(elements, wide, count * kSizeOf[type]);
  } else if (type == kHalf) {
    Map<uint16_t, float>(elements, wide, count, [](float value) { return ShrinkToHalf(value); });
  } else if (type == kBfloat16) {
    Map<uint16_t, float>(elements, wide, count,
                         [](float value) { return ShrinkToBfloat16(value); });
  } else if (type == kUint32) {
    Map<uint32_t, int64_t>(elements, wide, count, kUnchanged);
  } else if (kSizeOf[type] == 2) {
    Map<uint16_t, int32_t>(elements, wide, count, kUnchanged);
  } else {
    Map<uint8_t, int32_t>(elements, wide, count, kUnchanged);
  }
}

const void* WideOperand(Core& core, const Operand& operand, const void* data, Int count) {
  if (operand.tensor) return Widen(core, operand.type, data, count);
  if (!operand.scalar) return nullptr;
  const int size = operand.type == kUint32 || kSizeOf[operand.type] == 8 ? 8 : 4;
  void* copies = core.Scratch<uint8_t>(count * size);
  Fill(copies, Widen(core, operand.type, operand.scalar, 1), size, count);
  return copies;
}

// Adding 2^23 pushes the fraction out of the mantissa. Unlike rintf, this vectorises everywhere.
static inline float NearestEven(float value) {
  const float magnitude = fabsf(value);
  return copysignf(magnitude < 0x1p23f ? (magnitude + 0x1p23f) - 0x1p23f : magnitude, value);
}

static inline float Below(float value) {
  const float nearest = NearestEven(value);
  return nearest - (nearest > value ? 1.0f : 0.0f);
}

void RoundToWhole(float* target, const float* source, RoundMode mode, Int count) {
  const auto apply = [=](auto round) { Map<float, float>(target, source, count, round); };
  switch (mode) {
    case RoundMode::CAST_FLOOR:
      return apply([](float x) { return Below(x); });
    case RoundMode::CAST_CEIL:
      return apply([](float x) { return -Below(-x); });
    case RoundMode::CAST_TRUNC:
      return apply([](float x) { return copysignf(Below(fabsf(x)), x); });
    case RoundMode::CAST_ROUND:
      return apply([](float x) {
        const float whole = Below(fabsf(x));
        return copysignf(whole + (fabsf(x) - whole >= 0.5f ? 1.0f : 0.0f), x);
      });
    default:
      return apply([](float x) { return NearestEven(x); });
  }
}

}  // namespace ms_ops::emu
