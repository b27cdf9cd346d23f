// Short formulas on the vector unit, whose scalars may vary; formula.h is for long ones. Each
// operator is one float32 instruction and a fence. Its result takes a plane of UB from a pool, and
// gives it back when it goes out of scope.
#pragma once

#include "vector.h"

namespace ms_ops {

// A size as a formula's scalar.
__aicore__ inline float AsFloat(int64_t count) {
  return static_cast<float>(static_cast<int32_t>(Least(count, INT32_MAX)));
}

class Pool {
 public:
  // `buffer` is cut into planes of `lanes`, a multiple of `kLanes`. While no plane is taken, it is
  // free for other vector work.
  __aicore__ inline Pool(const LocalTensor<float>& buffer, int64_t lanes)
      : buffer_(buffer), numbers_(Allocate<int32_t>(lanes)), lanes_(lanes) {
    Iota(numbers_, 0, lanes);
  }

  // Formulas run on whole repeats, as Compare must, so they go on a little past `count`.
  __aicore__ inline void Use(int64_t count) { count_ = RoundUp(count, kLanes); }
  __aicore__ inline int32_t Count() const { return count_; }
  // 0, 1, 2 and so on.
  __aicore__ inline const LocalTensor<int32_t>& Numbers() const { return numbers_; }

 private:
  friend class Plane;

  LocalTensor<float> buffer_;
  LocalTensor<int32_t> numbers_;
  int64_t lanes_;
  int32_t count_ = 0;
  uint64_t taken_ = 0;
};

class Plane {
 public:
  __aicore__ inline explicit Plane(Pool& pool) : pool(pool) {
    const int64_t index = ScalarGetSFFValue<0>(pool.taken_);
    owned_ = 1ULL << index;
    pool.taken_ |= owned_;
    data = pool.buffer_[index * pool.lanes_];
  }
  // A view of UB that is not the pool's.
  __aicore__ inline Plane(Pool& pool, const LocalTensor<float>& data) : pool(pool), data(data) {}
  __aicore__ inline Plane(Plane&& other)
      : pool(other.pool), data(other.data), owned_(other.owned_) {
    other.owned_ = 0;
  }
  __aicore__ inline ~Plane() { pool.taken_ &= ~owned_; }

  Pool& pool;
  LocalTensor<float> data;

 private:
  uint64_t owned_ = 0;
};

// A 32-bit value in each lane.
struct Vec : Plane {
  using Plane::Plane;
  __aicore__ inline LocalTensor<int32_t> Ints() const { return As<int32_t>(data); }
  __aicore__ inline void operator+=(const Vec& other) {
    Add(data, data, other.data, pool.Count());
    Fence();
  }
  __aicore__ inline void operator+=(float value) {
    Adds(data, data, value, pool.Count());
    Fence();
  }
  __aicore__ inline void CopyTo(const LocalTensor<float>& target) const {
    CopyBytes(target, data, pool.Count() * sizeof(float));
  }
};

// A bit for each lane.
struct Mask : Plane {
  using Plane::Plane;
  __aicore__ inline LocalTensor<uint8_t> Bits() const { return As<uint8_t>(data); }
  __aicore__ inline void operator&=(const Mask& other) {
    And(As<uint16_t>(data), As<uint16_t>(data), As<uint16_t>(other.data), pool.Count() / 16);
    Fence();
  }
};

// Defines `signature` as `instruction(out, operands..., count)`.
#define MS_OPS_LANEWISE(Result, signature, instruction, ...) \
  __aicore__ inline Result signature {                       \
    Result out(a.pool);                                      \
    instruction(__VA_ARGS__, a.pool.Count());                \
    Fence();                                                 \
    return out;                                              \
  }
#define MS_OPS_ARITHMETIC(name, of_vectors, with_scalar)                                       \
  MS_OPS_LANEWISE(Vec, name(const Vec& a, const Vec& b), of_vectors, out.data, a.data, b.data) \
  MS_OPS_LANEWISE(Vec, name(const Vec& a, float b), with_scalar, out.data, a.data, b)
#define MS_OPS_COMPARISON(name, mode)                                                          \
  MS_OPS_LANEWISE(Mask, name(const Vec& a, const Vec& b), Compare, out.Bits(), a.data, b.data, \
                  CMPMODE::mode)                                                               \
  MS_OPS_LANEWISE(Mask, name(const Vec& a, float b), CompareScalar, out.Bits(), a.data, b,     \
                  CMPMODE::mode)

MS_OPS_ARITHMETIC(operator+, Add, Adds)
MS_OPS_ARITHMETIC(operator*, Mul, Muls)
MS_OPS_ARITHMETIC(Lesser, Min, Mins)
MS_OPS_LANEWISE(Vec, operator-(const Vec& a, const Vec& b), Sub, out.data, a.data, b.data)
MS_OPS_LANEWISE(Vec, operator-(const Vec& a, float b), Adds, out.data, a.data, -b)
MS_OPS_LANEWISE(Vec, operator/(const Vec& a, const Vec& b), Div, out.data, a.data, b.data)
MS_OPS_LANEWISE(Vec, Magnitude(const Vec& a), Abs, out.data, a.data)
// All of these are false for NaN.
MS_OPS_COMPARISON(operator<, LT)
MS_OPS_COMPARISON(operator<=, LE)
MS_OPS_COMPARISON(operator==, EQ)
MS_OPS_COMPARISON(operator>=, GE)
MS_OPS_COMPARISON(operator>, GT)
// `a ? b : c`, bit for bit.
MS_OPS_LANEWISE(Vec, Where(const Mask& a, const Vec& b, const Vec& c), Select, out.data, a.Bits(),
                b.data, c.data, SELMODE::VSEL_TENSOR_TENSOR_MODE)
MS_OPS_LANEWISE(Vec, Where(const Mask& a, const Vec& b, float c), Select, out.data, a.Bits(),
                b.data, c, SELMODE::VSEL_TENSOR_SCALAR_MODE)

#undef MS_OPS_COMPARISON
#undef MS_OPS_ARITHMETIC
#undef MS_OPS_LANEWISE

// A float or an int32 in every lane.
template <typename T>
__aicore__ inline Vec Splat(Pool& pool, T value) {
  Vec out(pool);
  Duplicate(As<T>(out.data), value, pool.Count());
  Fence();
  return out;
}

__aicore__ inline Vec operator/(const Vec& a, float b) { return a / Splat(a.pool, b); }

// Rounded down to int32, from 0 to 2^22.
__aicore__ inline Vec FloorToInt(const Vec& a) {
#if __CCE_AICORE__ == 200
  const Vec nearest = a + kRounder - kRounder;
  Vec whole = Where(nearest <= a, nearest, nearest - 1.0f);
  RoundToInt(whole.Ints(), whole.data, a.pool.Count());
#else
  Vec whole(a.pool);
  Cast(whole.Ints(), a.data, RoundMode::CAST_FLOOR, a.pool.Count());
  Fence();
#endif
  return whole;
}

// Splits records as they lie in GM, such as points or boxes, into a plane for each field.
class Records {
 public:
  // Sets the pool's count. The lanes past `count` repeat the last record.
  __aicore__ inline Records(Pool& pool, const LocalTensor<uint8_t>& raw, int32_t type,
                            int64_t count, int32_t record_bytes)
      : raw_(raw), type_(type), offsets_(pool) {
    pool.Use(count);
    Mins(offsets_.Ints(), pool.Numbers(), static_cast<int32_t>(count - 1), pool.Count());
    Fence();
    Muls(offsets_.Ints(), offsets_.Ints(), record_bytes, pool.Count());
    Fence();
  }

  __aicore__ inline void CopyField(const LocalTensor<float>& target, int64_t field) const {
    Pool& pool = offsets_.pool;
    const int64_t item_bytes = type_ & kItemBytesMask;
    const Vec items(pool);
    const LocalTensor<uint8_t> narrow = As<uint8_t>(items.data);
    if (type_ == kFloat32) {
      Gather(target, As<float>(raw_), As<uint32_t>(offsets_.data), field * item_bytes,
             pool.Count());
    } else {
      Gather(As<uint16_t>(narrow), As<uint16_t>(raw_), As<uint32_t>(offsets_.data),
             field * item_bytes, pool.Count());
      Fence();
      Widen(target, narrow, type_, pool.Count());
    }
    Fence();
  }

 private:
  LocalTensor<uint8_t> raw_;
  int32_t type_;
  Vec offsets_;
};

}  // namespace ms_ops
