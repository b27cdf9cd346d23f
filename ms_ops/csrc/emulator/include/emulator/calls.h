// What a compiled kernel asks of the runtime. Types are erased, and every integer parameter is 64
// bits wide, so that a value is checked before the device's narrower field would wrap it.
#pragma once

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
namespace ms_ops::emu {

using Int = int64_t;

// As a parameter's default, Here() is the caller's source line.
struct Site {
  static constexpr Site Here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
  const char* file;
  int line;
};

enum Type {
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kHalf,
  kBfloat16,
  kFloat,
  kOther
};
enum Pipe { kScalar, kVector, kLoad, kStore, kAllPipes };
enum class Atomic { kNone, kAdd, kMax, kMin };

enum class RoundMode {
  CAST_NONE,
  CAST_RINT,
  CAST_FLOOR,
  CAST_CEIL,
  CAST_ROUND,
  CAST_TRUNC,
  CAST_ODD
};
enum class CMPMODE { LT, GT, EQ, LE, GE, NE };
enum class SELMODE { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
enum class ReduceOrder { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };

enum class Op {
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMax,
  kMin,
  kAnd,
  kOr,
  kNot,
  kShiftLeft,
  kShiftRight,
  kAbs,
  kRelu,
  kLeakyRelu,
  kSqrt,
  kRsqrt,
  kReciprocal,
  kExp,
  kLn,
  kMulAddDst,
  kFusedMulAdd,
  // Library routines, made of several instructions and a scratch buffer.
  kSin,
  kCos,
  kFloor,
  kCeil,
  kRound,
  kTrunc
};
enum class Reduction { kSum, kMax, kMin };
enum class ReduceScope { kPair, kBlock, kRepeat };

// An event's direction: `to` waits for `from`.
struct Route {
  Pipe from, to;
};

// A place in UB. The lease tells this use of a buffer from earlier ones.
struct Local {
  Int address = 0;
  Int bytes = 0;
  int32_t buffer = -1;
  uint32_t lease = 0;
};

// A tensor with strides in blocks or, when `tensor` is null, the scalar at `scalar`.
struct Operand {
  const Local* tensor = nullptr;
  Type type = kOther;
  Int block_stride = 1;
  Int repeat_stride = 8;
  const void* scalar = nullptr;
};

// The lanes of a repeat that take part: the leading ones, those of two bit words, or whichever
// SetVectorMask chose.
struct Mask {
  enum Kind { kLeading, kBits, kRegister, kCount };
  Mask(Int leading) : kind(kLeading), low(leading), high(0) {}
  template <typename Word>
  Mask(Word* bits) : kind(kBits), low(bits[0]), high(bits[1]) {}
  Mask(Kind kind, uint64_t low, uint64_t high) : kind(kind), low(low), high(high) {}
  Kind kind;
  uint64_t low, high;
};

// How much a vector call covers: a count of elements, or repeats under a mask.
struct Extent {
  explicit Extent(Int count) : mask(Mask::kCount, count, 0), repeats(0) {}
  Extent(const Mask& own, Int repeats, bool use_own = true) : mask(own), repeats(repeats) {
    if (!use_own) mask.kind = Mask::kRegister;
  }
  Mask mask;
  Int repeats;
};

// The rows of a copy. Lengths and gaps are as the caller gave them; `form` says in which units.
struct Rows {
  enum Form { kElements, kBlocks, kPadded, kPaddedExt };
  Form form;
  Int count, length, source_gap, target_gap;
};

struct Padding {
  bool fill;
  Int left, right;
  uint64_t value;
};

// One of the operators on whole tensors, waiting for the tensor that it is assigned to.
struct Expression {
  const char* call;
  Op op;
  CMPMODE mode;
  bool compares;
  Operand a, b;
  Site site;
};

// The system.
Int BlockIndex();
Int BlockCount();
bool TilingKeyIs(uint64_t key);
void ReadTiling(void* target, size_t bytes, Site site);
uint8_t* UserWorkspace();
void Assert(bool holds, const char* text, Site site);
void Print(const char* format, ...);
uint16_t FloatToHalf(float value);
float HalfToFloat(uint16_t bits);
uint16_t FloatToBfloat16(float value);
void CastScalar(void* target, Type to, float value, RoundMode mode, Site site);

// Buffers and queues. A queue is named by the positive number that InitQueue returns.
void OpenPipe(void* pipe, Site site);
void ResetPipe(bool close, Site site);
void* CurrentPipe(Site site);
Local InitBuffer(Int bytes, Site site);
Local SliceBuffer(const Local& buffer, Int offset, Int bytes, Site site);
int InitQueue(int position, Route route, Int depth, Int buffers, Int bytes, Site site);
Local AllocTensor(int queue, Site site);
void FreeTensor(int queue, const Local& tensor, Site site);
void EnQue(int queue, const Local& tensor, const Route* route, Site site);
Local DeQue(int queue, Site site);
struct QueueState {
  int queued, vacant, idle;
};
QueueState InspectQueue(int queue, Site site);
void FreeAllEvents(int queue, Site site);

// Synchronisation.
int TakeEvent(Route route, bool reserve, Site site);
void ReleaseEvent(Route route, Int id, Site site);
void SetFlag(Route route, Int id, Site site);
void WaitFlag(Route route, Int id, Site site);
void Barrier(Pipe pipe, Site site);
void SyncCores(Site site);
void SyncCoresThrough(uint64_t flags, const Local& scratch, Int cores, Site site);

// Scalar access.
void GetLocal(const Local& tensor, Int index, int size, void* value, Site site);
void SetLocal(const Local& tensor, Int index, int size, const void* value, Site site);
void GetGlobal(uint64_t address, Int index, int size, void* value, Site site);
void SetGlobal(uint64_t address, Int index, int size, const void* value, Site site);
void FlushCache(uint64_t address, bool entire, Site site);

// Copies.
void CopyIn(const Local& target, uint64_t source, Type type, const Rows& rows,
            const Padding& padding, Site site);
void CopyOut(uint64_t target, const Local& source, Type type, const Rows& rows, Site site);
void CopyLocal(const Local& target, const Local& source, Type type, const Rows& rows, Site site);
void SetAtomic(Atomic mode, Type type, Site site);

// Vector calls.
void SetMaskMode(bool counter, Site site);
void SetMask(const Mask& mask);
void Elementwise(const char* call, Op op, const Operand& dst, const Operand& a, const Operand& b,
                 const Extent& extent, Site site);
void Assign(const Operand& dst, const Expression& expression);
void Routine(const char* call, Op op, const Operand& dst, const Operand& src, const Local* scratch,
             Int count, Site site);
void Move(const char* call, const Operand& dst, const Operand& src, const Extent& extent,
          Site site);
void Progression(const char* call, const Operand& dst, const void* first, const void* step,
                 const Extent& extent, Site site);
void Convert(const Operand& dst, const Operand& src, RoundMode mode, const Extent& extent,
             Site site);
void CompareLanes(const Local& bits, const Operand& a, const Operand& b, CMPMODE mode,
                  const Extent& extent, Site site);
void SelectLanes(const Operand& dst, const Local& bits, const Operand& a, const Operand& b,
                 SELMODE mode, const Extent& extent, Site site);
void GatherLanes(const Operand& dst, const Local& src, const Local& offsets, Int base,
                 const Extent& extent, Site site);
void ScatterLanes(const Local& dst, const Operand& src, const Local& offsets, Int base,
                  const Extent& extent, Site site);
void GatherBlocks(const Operand& dst, const Local& src, const Local& offsets, Int repeats,
                  Site site);
// `pattern` is a tensor of bits or, when it has none, the built-in pattern `builtin`.
Int Compact(const Local& dst, const Operand& src, const Operand& pattern, Int builtin, bool counter,
            Int count, Int repeats, Site site);
void BroadcastBlocks(const Operand& dst, const Local& src, Int repeats, Site site);
void BroadcastMatrix(const Operand& dst, const Local& src, Int rows, Int columns, bool along_rows,
                     Site site);
void TransposeSquare(const Local& dst, const Local& src, Type type, Site site);
Local LocalAt(uint64_t address, Site site);
void TransposeLists(const Local* dst, const Local* src, Type type, bool dst_high, bool src_high,
                    Int repeats, Int dst_stride, Int src_stride, Site site);
void ReduceParts(const char* call, Reduction reduction, ReduceScope scope, ReduceOrder order,
                 const Local& dst, Int dst_stride, const Operand& src, const Extent& extent,
                 Site site);
void ReduceAll(const char* call, Reduction reduction, bool with_index, const Local& dst,
               const Operand& src, const Local& work, const Extent& extent, Site site);
void SortGroups(const Local& dst, const Local& scores, const Local& indices, Type type, Int repeats,
                Site site);
// `src`, `lengths` and `taken` have four entries, one for each list.
void MergeLists(const Local& dst, const Local* src, const Int* lengths, Type type, Int valid_bits,
                bool suspends, Int repeats, Site site);
void MergedCounts(uint16_t* taken, Site site);
void SplitRecords(const Local& scores, const Local& indices, const Local& records, Type type,
                  Int repeats, Site site);

}  // namespace ms_ops::emu
#pragma GCC visibility pop
