// Long formulas on the vector unit, as tables that the compiler works out.
//
// The device compiler inlines every call, so a formula of hundreds of steps would outgrow the
// instruction cache. Here the operators only record their steps, in a constant expression. That
// leaves 8 bytes for each, and `Evaluate` (formula_steps.h) has one call for each kind of step.
//
//   __aicore__ constexpr Formula<4> Midpoint() {
//     Recorder planes;
//     planes.Keep(0, (planes[0] + planes[1]) * 0.5f);
//     return planes.Finish<4>();
//   }
#pragma once

#include "formula_steps.h"

namespace ms_ops {

class Recorder;

// A float32 in each lane: one of the caller's planes, or the result of a step.
struct Term {
  Recorder* recorder = nullptr;
  int32_t id = 0;
};

// A bit for each lane.
struct Condition {
  Term bits;
};

class Recorder {
 public:
  // What one of the caller's planes holds when a step reads it.
  __aicore__ constexpr Term operator[](int32_t plane) { return {this, plane}; }

  __aicore__ constexpr Term Splat(float value) { return Add(kFill, 0, 0, 0, value); }

  // Copies into one of the caller's planes.
  __aicore__ constexpr void Keep(int32_t plane, const Term& value) {
    Add(kCopy, value.id, 0, plane);
  }

  // `a`, `b` and `c` are terms, or else numbers below `kOwnPlanes`.
  __aicore__ constexpr Term Add(StepKind kind, int32_t a, int32_t b, int32_t c,
                                float scalar = 0.0f) {
    const int32_t id = kOwnPlanes + count_;
    nodes_[count_++] = {kind, {a, b, c}, scalar};
    last_use_[a] = last_use_[b] = last_use_[c] = last_use_[id] = id;
    return {this, id};
  }

  // Gives each result a plane of scratch until its last use. A formula that has too many steps, or
  // needs too many planes, is not a constant expression.
  template <int32_t kMostSteps>
  __aicore__ constexpr Formula<kMostSteps> Finish() const {
    Formula<kMostSteps> formula = {};
    uint32_t plane_of[kMostTerms] = {};
    int32_t taken_until[kOwnPlanes + kScratchPlanes] = {};
    for (int32_t id = 0; id < kOwnPlanes; ++id) plane_of[id] = id;
    for (; formula.count < count_; ++formula.count) {
      const int32_t id = kOwnPlanes + formula.count;
      const Node& node = nodes_[formula.count];
      uint32_t plane = kOwnPlanes;
      while (taken_until[plane] >= id) ++plane;
      taken_until[plane] = last_use_[id];
      plane_of[id] = plane;
      formula.steps[formula.count] = {node.kind,
                                      plane,
                                      plane_of[node.operands[0]],
                                      plane_of[node.operands[1]],
                                      plane_of[node.operands[2]],
                                      node.scalar};
    }
    return formula;
  }

 private:
  static constexpr int32_t kMostTerms = 544;

  struct Node {
    StepKind kind;
    int32_t operands[3];
    float scalar;
  };

  Node nodes_[kMostTerms] = {};
  int32_t last_use_[kMostTerms] = {};
  int32_t count_ = 0;
};

#define MS_OPS_ARITHMETIC(name, of_terms, with_scalar)           \
  __aicore__ constexpr Term name(const Term& a, const Term& b) { \
    return a.recorder->Add(of_terms, a.id, b.id, 0);             \
  }                                                              \
  __aicore__ constexpr Term name(const Term& a, float b) {       \
    return a.recorder->Add(with_scalar, a.id, 0, 0, b);          \
  }
#define MS_OPS_COMPARISON(name, mode)                                                          \
  __aicore__ constexpr Condition name(const Term& a, const Term& b) {                          \
    return {a.recorder->Add(kCompare, a.id, b.id, static_cast<int32_t>(CMPMODE::mode))};       \
  }                                                                                            \
  __aicore__ constexpr Condition name(const Term& a, float b) {                                \
    return {a.recorder->Add(kCompareScalar, a.id, 0, static_cast<int32_t>(CMPMODE::mode), b)}; \
  }

MS_OPS_ARITHMETIC(operator+, kAdd, kAdds)
MS_OPS_ARITHMETIC(operator*, kMul, kMuls)
MS_OPS_ARITHMETIC(Lesser, kMin, kMins)
MS_OPS_ARITHMETIC(Greater, kMax, kMaxs)
// All of these are false for NaN.
MS_OPS_COMPARISON(operator<, LT)
MS_OPS_COMPARISON(operator<=, LE)
MS_OPS_COMPARISON(operator==, EQ)
MS_OPS_COMPARISON(operator>=, GE)
MS_OPS_COMPARISON(operator>, GT)

#undef MS_OPS_COMPARISON
#undef MS_OPS_ARITHMETIC

__aicore__ constexpr Term operator-(const Term& a, const Term& b) {
  return a.recorder->Add(kSub, a.id, b.id, 0);
}
__aicore__ constexpr Term operator-(const Term& a, float b) { return a + -b; }
__aicore__ constexpr Term operator-(const Term& a) { return a * -1.0f; }
__aicore__ constexpr Term operator/(const Term& a, const Term& b) {
  return a.recorder->Add(kDiv, a.id, b.id, 0);
}
__aicore__ constexpr Term operator/(float a, const Term& b) { return b.recorder->Splat(a) / b; }
__aicore__ constexpr Term Magnitude(const Term& a) { return a.recorder->Add(kAbs, a.id, 0, 0); }

// The bits that both have.
__aicore__ constexpr Term operator&(const Term& a, const Term& b) {
  return a.recorder->Add(kAndWords, a.id, b.id, 0);
}
__aicore__ constexpr Condition operator&(const Condition& a, const Condition& b) {
  return {a.bits.recorder->Add(kAndBits, a.bits.id, b.bits.id, 0)};
}

// `condition ? a : b`, bit for bit.
__aicore__ constexpr Term Where(const Condition& condition, const Term& a, const Term& b) {
  return a.recorder->Add(kSelect, a.id, b.id, condition.bits.id);
}
__aicore__ constexpr Term Where(const Condition& condition, const Term& a, float b) {
  return a.recorder->Add(kSelectScalar, a.id, 0, condition.bits.id, b);
}

// The nearest multiple of `step`, a power of two, for magnitudes below 2^22 steps.
__aicore__ constexpr Term Nearest(const Term& a, float step = 1.0f) {
  return a + kRounder * step - kRounder * step;
}

}  // namespace ms_ops
