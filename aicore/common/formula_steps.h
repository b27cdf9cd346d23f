// A formula as a table of vector calls, and the loop that makes them. formula.h writes the tables.
#pragma once

#include "vector.h"

namespace ms_ops {

// A step's operands are planes of this many lanes: first the caller's own, and then scratch.
constexpr int32_t kPlaneLanes = 256;
constexpr int32_t kOwnPlanes = 16;
constexpr int32_t kScratchPlanes = 40;

enum StepKind : uint32_t {
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMin,
  kMax,
  kAdds,
  kMuls,
  kMins,
  kMaxs,
  kAbs,
  kFill,
  kCopy,
  kAndWords,
  kAndBits,
  kCompare,
  kCompareScalar,
  kSelect,
  kSelectScalar
};

struct Step {
  uint32_t kind : 8, out : 6, a : 6, b : 6;
  uint32_t c : 6;  // A selection's bits, a copy's target, or a comparison's mode.
  float scalar;
};

struct Steps {
  const Step* first;
  int32_t count;
};

template <int32_t kMostSteps>
struct Formula {
  __aicore__ inline Steps All() const { return {steps, count}; }

  Step steps[kMostSteps];
  int32_t count;
};

__aicore__ inline LocalTensor<float> PlaneOf(int32_t plane, const LocalTensor<float>& own,
                                             const LocalTensor<float>& scratch) {
  return plane < kOwnPlanes ? own[plane * kPlaneLanes]
                            : scratch[(plane - kOwnPlanes) * kPlaneLanes];
}

// On the first `lanes` of each plane, a multiple of `kLanes`.
__aicore__ inline void Evaluate(const Steps& steps, const LocalTensor<float>& own,
                                const LocalTensor<float>& scratch, int32_t lanes) {
  for (int32_t index = 0; index < steps.count; ++index) {
    const Step step = steps.first[index];
    const LocalTensor<float> out = scratch[(step.out - kOwnPlanes) * kPlaneLanes];
    const LocalTensor<float> a = PlaneOf(step.a, own, scratch);
    const LocalTensor<float> b = PlaneOf(step.b, own, scratch);
    const float scalar = step.scalar;
    switch (step.kind) {
      case kAdd:
        Add(out, a, b, lanes);
        break;
      case kSub:
        Sub(out, a, b, lanes);
        break;
      case kMul:
        Mul(out, a, b, lanes);
        break;
      case kDiv:
        Div(out, a, b, lanes);
        break;
      case kMin:
        Min(out, a, b, lanes);
        break;
      case kMax:
        Max(out, a, b, lanes);
        break;
      case kAdds:
        Adds(out, a, scalar, lanes);
        break;
      case kMuls:
        Muls(out, a, scalar, lanes);
        break;
      case kMins:
        Mins(out, a, scalar, lanes);
        break;
      case kMaxs:
        Maxs(out, a, scalar, lanes);
        break;
      case kAbs:
        Abs(out, a, lanes);
        break;
      case kFill:
        Duplicate(out, scalar, lanes);
        break;
      case kCopy:
        Adds(As<int32_t>(own[step.c * kPlaneLanes]), As<int32_t>(a), 0, lanes);
        break;
      case kAndWords:
      case kAndBits:
        And(As<uint16_t>(out), As<uint16_t>(a), As<uint16_t>(b),
            step.kind == kAndBits ? lanes / 16 : 2 * lanes);
        break;
      case kCompare:
        Compare(As<uint8_t>(out), a, b, static_cast<CMPMODE>(step.c), lanes);
        break;
      case kCompareScalar:
        CompareScalar(As<uint8_t>(out), a, scalar, static_cast<CMPMODE>(step.c), lanes);
        break;
      case kSelect:
        Select(out, As<uint8_t>(PlaneOf(step.c, own, scratch)), a, b,
               SELMODE::VSEL_TENSOR_TENSOR_MODE, lanes);
        break;
      default:
        Select(out, As<uint8_t>(PlaneOf(step.c, own, scratch)), a, scalar,
               SELMODE::VSEL_TENSOR_SCALAR_MODE, lanes);
    }
    Fence();
  }
}

}  // namespace ms_ops
