// Vectors of the build's native width, on GCC and Clang vector extensions. Operators work lane by
// lane, also against a scalar; `v[i]` is a lane; a comparison gives a mask, whose lanes are signed
// integers of the same size, -1 or 0. Every intrinsic in the CPU kernels is in this file.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "cpu/half.h"

#define MS_OPS_INLINE inline __attribute__((always_inline))

namespace ms_ops::simd {

#if defined(__AVX512F__)
inline constexpr int kBytes = 64;
#elif defined(__AVX2__)
inline constexpr int kBytes = 32;
#else
inline constexpr int kBytes = 16;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
inline constexpr int kRegisters = 32;
#else
inline constexpr int kRegisters = 16;
#endif

template <class T>
inline constexpr int kLanes = kBytes / sizeof(T);

template <class T, int N>
struct VectorType {
  typedef T Type __attribute__((vector_size(N * sizeof(T))));
};

// N lanes of T, by default a full register. `Vec<int32_t, kLanes<double>>` pairs with doubles.
template <class T, int N = kLanes<T>>
using Vec = typename VectorType<T, N>::Type;
template <class V>
using Lane = std::decay_t<decltype(std::declval<V>()[0])>;
template <class V>
inline constexpr int kSize = sizeof(V) / sizeof(Lane<V>);
// What comparing two `Vec<T>` gives.
template <class T>
using Mask = decltype(Vec<T>{} < Vec<T>{});
// One int32 for each lane of a `Vec<T>`.
template <class T>
using Ints = Vec<int32_t, kLanes<T>>;

template <class T, int N = kLanes<T>>
MS_OPS_INLINE Vec<T, N> Broadcast(T value) {
  return value - Vec<T, N>{};  // Unlike adding, subtracting 0 keeps -0.0.
}

// 0, 1, 2, ...
template <class T, int N = kLanes<T>>
MS_OPS_INLINE Vec<T, N> Iota() {
  Vec<T, N> result{};
  for (int lane = 0; lane < N; ++lane) result[lane] = T(lane);
  return result;
}

// Loads and stores need no alignment.
template <class T, int N = kLanes<T>>
MS_OPS_INLINE Vec<T, N> Load(const T* source) {
  Vec<T, N> result;
  std::memcpy(&result, source, sizeof result);
  return result;
}

template <class V>
MS_OPS_INLINE void Store(Lane<V>* target, V values) {
  std::memcpy(target, &values, sizeof values);
}

// Converts each lane as a cast would.
template <class To, class V>
MS_OPS_INLINE Vec<To, kSize<V>> Convert(V values) {
  return __builtin_convertvector(values, Vec<To, kSize<V>>);
}

template <class M, class V>
MS_OPS_INLINE V Select(M mask, V if_set, V otherwise) {
  return mask ? if_set : otherwise;
}

// `values` where the mask is set, and 0 elsewhere.
template <class M, class V>
MS_OPS_INLINE V KeepIf(M mask, V values) {
  return (V)((M)values & mask);
}

// Both give `b` if either is NaN.
template <class V>
MS_OPS_INLINE V Min(V a, V b) {
  return a < b ? a : b;
}

template <class V>
MS_OPS_INLINE V Max(V a, V b) {
  return a > b ? a : b;
}

// a * b + c, in one rounding where the build has FMA. Not for anything that decides an index.
template <class V>
MS_OPS_INLINE V MulAdd(V a, V b, V c) {
  [[maybe_unused]] constexpr bool kFloats = std::is_same_v<V, Vec<float>>;
  [[maybe_unused]] constexpr bool kDoubles = std::is_same_v<V, Vec<double>>;
#if defined(__AVX512F__)
  if constexpr (kFloats) return _mm512_fmadd_ps(a, b, c);
  if constexpr (kDoubles) return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__) && defined(__FMA__)
  if constexpr (kFloats) return _mm256_fmadd_ps(a, b, c);
  if constexpr (kDoubles) return _mm256_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
  if constexpr (kFloats) return vfmaq_f32(c, a, b);
  if constexpr (kDoubles) return vfmaq_f64(c, a, b);
#endif
  return a * b + c;
}

template <class V>
MS_OPS_INLINE V Abs(V values) {
  using M = decltype(values < values);
  if constexpr (std::is_integral_v<Lane<V>>) {
    return values < 0 ? -values : values;
  } else {
    return (V)((M)values & std::numeric_limits<Lane<M>>::max());
  }
}

// To the nearest whole number, halves to even.
template <class V>
MS_OPS_INLINE V Round(V values) {
  // From this size on the type holds only whole numbers, so adding it rounds the fraction away.
  constexpr Lane<V> kWhole = 1 / std::numeric_limits<Lane<V>>::epsilon();
  const V size = Abs(values), rounded = (size + kWhole) - kWhole;
  return size < kWhole ? (values < 0 ? -rounded : rounded) : values;
}

template <class V>
MS_OPS_INLINE V Floor(V values) {
  const V rounded = Round(values);
  return rounded > values ? rounded - 1 : rounded;
}

#if defined(__AVX2__)
inline constexpr int kToNearest = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
inline constexpr int kDownward = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;
#endif

#if defined(__AVX512F__)
MS_OPS_INLINE Vec<float> Round(Vec<float> v) {
  return _mm512_maskz_roundscale_ps(-1, v, kToNearest);
}
MS_OPS_INLINE Vec<float> Floor(Vec<float> v) {
  return _mm512_maskz_roundscale_ps(-1, v, kDownward);
}
#elif defined(__AVX2__)
MS_OPS_INLINE Vec<float> Round(Vec<float> v) { return _mm256_round_ps(v, kToNearest); }
MS_OPS_INLINE Vec<float> Floor(Vec<float> v) { return _mm256_floor_ps(v); }
#elif defined(__aarch64__)
MS_OPS_INLINE Vec<float> Round(Vec<float> v) { return vrndnq_f32(v); }
MS_OPS_INLINE Vec<float> Floor(Vec<float> v) { return vrndmq_f32(v); }
#endif

// Bit i is lane i of the mask.
template <class M>
MS_OPS_INLINE uint32_t Bits(M mask) {
  [[maybe_unused]] constexpr int kItem = sizeof(Lane<M>);
#if defined(__AVX512F__)
  if constexpr (sizeof(M) == 64 && kItem == 4) return _mm512_movepi32_mask((__m512i)mask);
  if constexpr (sizeof(M) == 64 && kItem == 8) return _mm512_movepi64_mask((__m512i)mask);
#endif
#if defined(__AVX2__)
  if constexpr (sizeof(M) == 32 && kItem == 4) return _mm256_movemask_ps((__m256)mask);
  if constexpr (sizeof(M) == 32 && kItem == 8) return _mm256_movemask_pd((__m256d)mask);
#endif
#if defined(__SSE2__)
  if constexpr (sizeof(M) == 16 && kItem == 4) return _mm_movemask_ps((__m128)mask);
  if constexpr (sizeof(M) == 16 && kItem == 8) return _mm_movemask_pd((__m128d)mask);
#elif defined(__aarch64__)
  if constexpr (sizeof(M) == 16 && kItem == 4) {
    return vaddvq_u32((uint32x4_t)mask & uint32x4_t{1, 2, 4, 8});
  }
#endif
  uint32_t bits = 0;
  for (int lane = 0; lane < kSize<M>; ++lane) bits |= uint32_t(mask[lane] & 1) << lane;
  return bits;
}

template <class M>
MS_OPS_INLINE bool Any(M mask) {
  return Bits(mask) != 0;
}

template <class M>
MS_OPS_INLINE bool All(M mask) {
  return Bits(mask) == (uint64_t{1} << kSize<M>)-1;
}

// Folds the upper half of the lanes onto the lower with `combine(a, b)` until one is left.
template <class V, class Combine>
MS_OPS_INLINE Lane<V> Reduce(V values, const Combine& combine) {
  if constexpr (kSize<V> == 2) {
    return combine(values[0], values[1]);
  } else {
    Vec<Lane<V>, kSize<V> / 2> halves[2];
    std::memcpy(halves, &values, sizeof values);
    return Reduce(combine(halves[0], halves[1]), combine);
  }
}

template <class V>
MS_OPS_INLINE Lane<V> ReduceMin(V values) {
  return Reduce(values, [](auto a, auto b) { return Min(a, b); });
}

template <class V>
MS_OPS_INLINE Lane<V> ReduceMax(V values) {
  return Reduce(values, [](auto a, auto b) { return Max(a, b); });
}

template <class V>
MS_OPS_INLINE Lane<V> ReduceSum(V values) {
  return Reduce(values, [](auto a, auto b) { return a + b; });
}

// N values of any storage type, in the type that they are computed in.
template <class T, int N = kLanes<Wide<T>>>
MS_OPS_INLINE Vec<Wide<T>, N> LoadWide(const T* source) {
  if constexpr (std::is_same_v<T, Wide<T>>) {
    return Load<T, N>(source);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return (Vec<float, N>)(Convert<uint32_t>(Load<uint16_t, N>(&source->bits)) << 16);
  } else {
#if defined(__AVX512F__)
    if constexpr (N == 16) {
      return _mm512_maskz_cvtph_ps(-1, (__m256i)Load<uint16_t, N>(&source->bits));
    }
#endif
#if defined(__F16C__)
    if constexpr (N == 8) return _mm256_cvtph_ps((__m128i)Load<uint16_t, N>(&source->bits));
#elif defined(__aarch64__)
    if constexpr (N == 4) return vcvt_f32_f16((float16x4_t)Load<uint16_t, N>(&source->bits));
#endif
    Vec<float, N> result{};
    for (int lane = 0; lane < N; ++lane) result[lane] = source[lane];
    return result;
  }
}

// The reverse of LoadWide.
template <class T, class V>
MS_OPS_INLINE void StoreNarrow(T* target, V values) {
  constexpr int N = kSize<V>;
  if constexpr (std::is_same_v<T, Wide<T>>) {
    Store(target, values);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    // As BFloat16's constructor does.
    const auto wide = (Vec<uint32_t, N>)values;
    const auto rounded = (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
    Store(&target->bits, Convert<uint16_t>(values == values ? rounded : 0x7fc0));
  } else {
    using Halves [[maybe_unused]] = Vec<uint16_t, N>;
#if defined(__AVX512F__)
    if constexpr (N == 16)
      return Store(&target->bits, (Halves)_mm512_maskz_cvtps_ph(-1, values, 0));
#endif
#if defined(__F16C__)
    if constexpr (N == 8) return Store(&target->bits, (Halves)_mm256_cvtps_ph(values, 0));
#elif defined(__aarch64__)
    if constexpr (N == 4) return Store(&target->bits, (Halves)vcvt_f16_f32(values));
#endif
    for (int lane = 0; lane < N; ++lane) target[lane] = T(values[lane]);
  }
}

// Stores the lanes that a mask selects side by side, in order. It may write a whole vector.
template <class T>
class Packer {
 public:
  MS_OPS_INLINE explicit Packer(Mask<T> mask) : bits_(Bits(mask)) {}
  MS_OPS_INLINE explicit Packer(uint32_t bits) : bits_(bits) {}

#if defined(__AVX2__)
  MS_OPS_INLINE int count() const { return __builtin_popcount(bits_); }
#else
  // A population count could be a library call here, and a mask has at most four bits. So hex
  // digit i of this table, from the right, is the number of bits set in i.
  static constexpr uint64_t kBitCounts = 0x4332322132212110;
  MS_OPS_INLINE int count() const { return kBitCounts >> 4 * bits_ & 7; }
#endif

  template <class V>
  MS_OPS_INLINE void Store(Lane<V>* target, V values) const {
    static_assert(sizeof(V) == kBytes && sizeof(Lane<V>) == sizeof(T));
#if defined(__AVX512F__)
    simd::Store(target, (V)(sizeof(T) == 4 ? _mm512_maskz_compress_epi32(bits_, (__m512i)values)
                                           : _mm512_maskz_compress_epi64(bits_, (__m512i)values)));
#elif defined(__AVX2__)
    const __m256i order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(kOrders.of[bits_]));
    simd::Store(target, (V)_mm256_permutevar8x32_epi32((__m256i)values, order));
#else
    for (int lane = 0; lane < kSize<V>; target += bits_ >> lane++ & 1) *target = values[lane];
#endif
  }

 private:
#if defined(__AVX2__) && !defined(__AVX512F__)
  // For each mask, the 32-bit words to keep, one to a byte.
  struct Orders {
    constexpr Orders() {
      for (int bits = 0; bits < 1 << kLanes<T>; ++bits) {
        for (int word = 7; word >= 0; --word) {
          if (bits >> word * 4 / sizeof(T) & 1) of[bits] = of[bits] << 8 | word;
        }
      }
    }
    uint64_t of[1 << kLanes<T>] = {};
  };
  static constexpr Orders kOrders{};
#endif
  uint32_t bits_;
};

// How many entries `AppendSetBits` may write past the end that it returns.
inline constexpr int kAppendSlack = kLanes<int32_t>;

// Writes `first + i` for each set bit i of a vector's mask, and returns the end of the list.
MS_OPS_INLINE int32_t* AppendSetBits(int32_t* list, uint32_t bits, int32_t first) {
  const Packer<int32_t> packer(bits);
  packer.Store(list, Iota<int32_t>() + first);
  return list + packer.count();
}

template <class V, class Pick, size_t... I>
MS_OPS_INLINE V ShuffleLanes(V a, V b, Pick pick, std::index_sequence<I...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, pick(I)...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){Lane<decltype(a < b)>(pick(I))...});
#endif
}

// Lane i is lane `pick(i)` of `a` followed by `b`. `pick` is a lambda that captures nothing.
template <class V, class Pick>
MS_OPS_INLINE V Shuffle(V a, V b, Pick pick) {
  return ShuffleLanes(a, b, pick, std::make_index_sequence<kSize<V>>());
}

template <class V>
MS_OPS_INLINE V Reverse(V values) {
  return Shuffle(values, values, [](int lane) { return kSize<V> - 1 - lane; });
}

// A segment is 16 bytes of a register: what x86 manuals call a 128-bit lane. Shuffles within a
// segment are the cheap ones, and a segment goes to or from memory without any.
template <class T>
inline constexpr int kSegmentLanes = 16 / sizeof(T);
using Segment = Vec<double, 2>;

// Segment i is `segment(i)`.
template <class T, class GetSegment>
MS_OPS_INLINE Vec<T> JoinSegments(const GetSegment& segment) {
#if defined(__AVX512F__)
  __m512i joined = _mm512_maskz_broadcast_i32x4(0xf, (__m128i)segment(0));
  joined = _mm512_mask_broadcast_i32x4(joined, 0xf0, (__m128i)segment(1));
  joined = _mm512_mask_broadcast_i32x4(joined, 0xf00, (__m128i)segment(2));
  return (Vec<T>)_mm512_mask_broadcast_i32x4(joined, 0xf000, (__m128i)segment(3));
#elif defined(__AVX2__)
  return (Vec<T>)_mm256_insertf128_pd(_mm256_castpd128_pd256(segment(0)), segment(1), 1);
#else
  return (Vec<T>)segment(0);
#endif
}

// Transposes the square that the rows' first segments form, and likewise for their other segments.
template <class T>
MS_OPS_INLINE void TransposeSegments(Vec<T>* rows) {
  constexpr int K = kSegmentLanes<T>;
  // Within each segment, `low` takes lanes from the first halves of two rows by turns, and `high`
  // from their second halves. Doing that log2(K) times transposes.
  constexpr auto low = [](int i) { return i / K * K + i % K / 2 + i % 2 * kLanes<T>; };
  constexpr auto high = [](int i) { return i / K * K + i % K / 2 + i % 2 * kLanes<T> + K / 2; };
#pragma GCC unroll 4
  for (int round = 1; round < K; round *= 2) {
    Vec<T> zipped[K];
#pragma GCC unroll 8
    for (int i = 0; i < K / 2; ++i) {
      zipped[2 * i] = Shuffle(rows[i], rows[i + K / 2], low);
      zipped[2 * i + 1] = Shuffle(rows[i], rows[i + K / 2], high);
    }
#pragma GCC unroll 16
    for (int i = 0; i < K; ++i) rows[i] = zipped[i];
  }
}

// Reads 16 bytes at each lane's address: `columns[k][i] = at(i)[k]`, for k < kSegmentLanes<T>.
template <class T, class At>
MS_OPS_INLINE void LoadColumns(Vec<T>* columns, const At& at) {
  constexpr int K = kSegmentLanes<T>;
#pragma GCC unroll 16
  for (int k = 0; k < K; ++k) {
    columns[k] = JoinSegments<T>([&](int i) {
      Segment segment;
      std::memcpy(&segment, at(i * K + k), sizeof segment);
      return segment;
    });
  }
  TransposeSegments<T>(columns);
}

// The reverse of LoadColumns. It overwrites `columns`.
template <class T, class At>
MS_OPS_INLINE void StoreColumns(Vec<T>* columns, const At& at) {
  constexpr int K = kSegmentLanes<T>;
  TransposeSegments<T>(columns);
#pragma GCC unroll 16
  for (int k = 0; k < K; ++k) {
    const auto words = (Vec<double>)columns[k];
#pragma GCC unroll 4
    for (int i = 0; i < kBytes / 16; ++i) {
      Store(at(i * K + k), (Vec<T, K>)Segment{words[2 * i], words[2 * i + 1]});
    }
  }
}

// Reads kCount (1, 2 or 4) neighbouring values of any storage type at each lane's address, with far
// fewer loads than a gather for each: `runs[k][i] = at(i)[k]`.
template <int kCount, class T, class At>
MS_OPS_INLINE void LoadRuns(Vec<Wide<T>>* runs, const At& at) {
  constexpr int N = kLanes<Wide<T>>;
  if constexpr (sizeof(T) == 4 && kCount == 4) {
    LoadColumns<T>(runs, at);
  } else if constexpr (sizeof(T) == 4 && kCount == 2) {
    const auto two_pairs = [&](int i) {
      // A memcpy would make these integer loads, which cost more to insert.
      typedef double Pair __attribute__((may_alias, aligned(4)));
      return Segment{*reinterpret_cast<const Pair*>(at(i)),
                     *reinterpret_cast<const Pair*>(at(i + 1))};
    };
    const Vec<T> a = JoinSegments<T>([&](int segment) { return two_pairs(4 * segment); });
    const Vec<T> b = JoinSegments<T>([&](int segment) { return two_pairs(4 * segment + 2); });
    // Of each four lanes, the first two have their pairs in that segment of `a`, the others in `b`.
    runs[0] = Shuffle(a, b, [](int i) { return i / 4 * 4 + i % 2 * 2 + i / 2 % 2 * N; });
    runs[1] = Shuffle(a, b, [](int i) { return i / 4 * 4 + i % 2 * 2 + i / 2 % 2 * N + 1; });
  } else if constexpr (sizeof(T) == 2) {
    constexpr int kPerWord = kCount == 1 ? 1 : 2;
#pragma GCC unroll 2
    for (int k = 0; k < kCount; k += kPerWord) {
      Vec<uint32_t> words{};
#pragma GCC unroll 16
      for (int i = 0; i < N; ++i) {
        std::conditional_t<kCount == 1, uint16_t, uint32_t> word;
        std::memcpy(&word, at(i) + k, sizeof word);
        words[i] = word;
      }
      for (int half = 0; half < kPerWord; ++half, words >>= 16) {
        if constexpr (std::is_same_v<T, BFloat16>) {
          runs[k + half] = (Vec<float>)(words << 16);
        } else {
          T narrow[N];
          Store(&narrow->bits, Convert<uint16_t>(words));
          runs[k + half] = LoadWide(narrow);
        }
      }
    }
  } else {
    for (int k = 0; k < kCount; ++k) {
      Vec<T> run{};
#pragma GCC unroll 16
      for (int i = 0; i < N; ++i) run[i] = at(i)[k];
      runs[k] = run;
    }
  }
}

// Whether any shuffle of a segment's bytes is one instruction.
#if defined(__SSSE3__) || defined(__aarch64__)
inline constexpr bool kShufflesBytes = true;
#else
inline constexpr bool kShufflesBytes = false;
#endif

inline constexpr int kLineBytes = 64;

// Hides where a pointer came from, so that the compiler keeps it whole as the base of many loads.
template <class T>
MS_OPS_INLINE T* Opaque(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

// Starts to load `base[offset]`, which need not be inside the array.
template <class T>
MS_OPS_INLINE void Prefetch(const T* base, int64_t offset) {
  __builtin_prefetch(reinterpret_cast<const void*>(uintptr_t(base) + offset * sizeof(T)));
}

// The same for what is needed only later, so that it does not crowd the L1 cache meanwhile.
template <class T>
MS_OPS_INLINE void PrefetchFar(const T* base, int64_t offset) {
  __builtin_prefetch(reinterpret_cast<const void*>(uintptr_t(base) + offset * sizeof(T)), 0, 2);
}

// Copies to an aligned cache line without reading it first, or keeping it in the cache.
MS_OPS_INLINE void StreamLine(char* target, const char* source) {
  for (int i = 0; i < kLineBytes; i += kBytes) {
#if defined(__AVX512F__)
    _mm512_stream_si512((__m512i*)(target + i), (__m512i)Load(source + i));
#elif defined(__AVX2__)
    _mm256_stream_si256((__m256i*)(target + i), (__m256i)Load(source + i));
#elif defined(__SSE2__)
    _mm_stream_si128((__m128i*)(target + i), (__m128i)Load(source + i));
#else
    Store(target + i, Load(source + i));  // Arm cores detect whole-line writes themselves.
#endif
  }
}

// Until this, other threads may not see what this one has streamed.
MS_OPS_INLINE void FinishStreaming() {
#if defined(__SSE2__)
  _mm_sfence();
#endif
}

}  // namespace ms_ops::simd
