// The chips, and the element types as sets.
#pragma once

#include "../include/emulator/calls.h"

namespace ms_ops::emu {

constexpr Int kBlockBytes = 32;
constexpr Int kRepeatBytes = 256;
constexpr Int kMaxRepeats = 255;
constexpr Int kLargestUb = 262144;

enum Arch { k910B, k310P, k950 };

struct Chip {
  const char* name;
  Arch arch;
  int vector_cores, cube_cores;
  Int usable_ub, reported_ub;
  Int system_workspace;
};

// Core counts vary by model. The two 910 entries take one each of that family's counts.
constexpr Chip kChips[] = {
    {"ascend910b", k910B, 40, 20, 188416, 196352, 16 << 20},
    {"ascend910_93", k910B, 48, 24, 188416, 196352, 16 << 20},
    {"ascend310p", k310P, 8, 8, 253952, 262144, 2 << 20},
    {"ascend950", k950, 56, 28, 253952, 253952, 16 << 20},
};

constexpr int kSizeOf[] = {1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 1};
constexpr const char* kTypeNames[] = {"int8_t",  "uint8_t",    "int16_t", "uint16_t",
                                      "int32_t", "uint32_t",   "int64_t", "uint64_t",
                                      "half",    "bfloat16_t", "float",   "this type"};

using Types = unsigned;

template <typename... Members>
constexpr Types SetOf(Members... members) {
  return ((1u << static_cast<int>(members)) | ...);
}

constexpr Types kNoTypes = 0;
constexpr Types kReals = SetOf(kHalf, kFloat);
constexpr Types kBrain = SetOf(kBfloat16);
constexpr Types kInts8 = SetOf(kInt8, kUint8);
constexpr Types kInts16 = SetOf(kInt16, kUint16);
constexpr Types kInts32 = SetOf(kInt32, kUint32);
constexpr Types kInts64 = SetOf(kInt64, kUint64);
constexpr Types kInts = kInts8 | kInts16 | kInts32 | kInts64;
constexpr Types kArithmetic = kReals | SetOf(kInt16, kInt32);
constexpr Types kWords = kReals | kInts16 | kInts32;
constexpr Types kAllTypes = kInts | kReals | kBrain;

// The types that a call takes on each architecture, in the order of Arch.
struct Support {
  Types on[3];
};

constexpr bool IsReal(Type type) { return SetOf(type) & (kReals | kBrain); }
constexpr Int CeilDiv(Int value, Int unit) { return (value + unit - 1) / unit; }
constexpr Int RoundUp(Int value, Int unit) { return CeilDiv(value, unit) * unit; }
constexpr Int Least(Int a, Int b) { return a < b ? a : b; }
constexpr Int Most(Int a, Int b) { return a > b ? a : b; }

}  // namespace ms_ops::emu
