// Sort32 and MrgSort, which order records by falling score, and on ties by where they lay.
//
// The manual gives NaN no place and does not say whether -0 ties with 0, so both are refused. One
// score that was never written leaves all of its repeat's result undefined.
#include <math.h>
#include <string.h>

#include <algorithm>

#include "spans.h"

namespace ms_ops::emu {

constexpr Support kSortable = {kReals, kNoTypes, kReals};
constexpr Int kRecordBytes = 8, kIndexBytes = 4, kGroup = 32;
constexpr Int kLists = 4, kLongestList = 4095;
constexpr const char* kListNames[] = {"src1", "src2", "src3", "src4"};

// The scores that one repeat compares with each other.
class Scores {
 public:
  Scores(Core& core, Type type) : core_(core), type_(type) {}

  // Widens `count` of them, which lie `step` bytes apart from `offset` bytes into the span.
  void Take(float* values, const Span& span, Int offset, Int step, Int count) {
    const Lanes in = Read(core_, span);
    for (Int i = 0; i < count; ++i, offset += step) {
      const bool written = type_ == kFloat ? Take<float>(values[i], in, offset)
                                           : Take<uint16_t>(values[i], in, offset);
      defined &= written;
      if (!written || fabsf(values[i]) > 0) continue;
      if (values[i] != 0)
        Fail(Rule::kParameter, "score %ld of %s is NaN, which has no documented place in the order",
             offset / step, span.role);
      has_zero_[signbit(values[i]) != 0] = true;
    }
    if (has_zero_[0] && has_zero_[1])
      Fail(Rule::kParameter, "the scores hold both 0 and -0, which are not documented to tie");
  }

  bool defined = true;

 private:
  static float Wide(float score) { return score; }
  static float Wide(uint16_t score) { return HalfToFloat(score); }

  template <typename Stored>
  static bool Take(float& value, Lanes in, Int offset) {
    Stored score;
    uint32_t bits = ~0u;
    memcpy(&score, in.data + offset, sizeof(score));
    memcpy(&bits, in.defined + offset, sizeof(score));
    value = bits == ~0u ? Wide(score) : 0;
    return bits == ~0u;
  }

  Core& core_;
  Type type_;
  bool has_zero_[2] = {};
};

void SortGroups(const Local& dst, const Local& scores, const Local& indices, Type type, Int repeats,
                Site site) {
  Core& core = Issue("Sort32", site);
  core.Require(kSortable, type);
  InRange("the repeat count", repeats, 1, kMaxRepeats);
  const Int size = kSizeOf[type], count = repeats * kGroup;
  const Span target = DenseSpan(core, "dst", dst, 0, count * kRecordBytes),
             first = DenseSpan(core, "src0", scores, 0, count * size),
             second = DenseSpan(core, "src1", indices, 0, count * kIndexBytes);
  CheckOverlap(core, target, first, Sharing::kNone);
  CheckOverlap(core, target, second, Sharing::kNone);
  UseVector(core, target, {&first, &second}, kSortCostPerRecord(count));

  const Lanes x = Read(core, first), y = Read(core, second), out = Reserve(core, target);
  // The two bytes after a half are reserved, and stay undefined.
  memset(out.defined, 0, count * kRecordBytes);
  for (Int start = 0; start < count; start += kGroup) {
    Scores group(core, type);
    float values[kGroup];
    group.Take(values, first, start * size, size, kGroup);
    for (int i = 0; i < kGroup && group.defined; ++i) {
      int place = 0;
      for (int j = 0; j < kGroup; ++j)
        place += (values[j] > values[i]) | ((values[j] == values[i]) & (j < i));
      const Int from = start + i, to = (start + place) * kRecordBytes;
      for (const auto plane : {&Lanes::data, &Lanes::defined}) {
        memcpy(out.*plane + to, x.*plane + from * size, size);
        memcpy(out.*plane + to + kIndexBytes, y.*plane + from * kIndexBytes, kIndexBytes);
      }
    }
  }
}

// A list of one repeat of MrgSort, and how far the merge has come in it.
struct MergedList {
  Span span;
  float* scores;
  Int length, taken;
};

static void RequireFalling(const MergedList& list) {
  for (Int i = 1; i < list.length; ++i) {
    if (list.scores[i] <= list.scores[i - 1]) continue;
    Fail(Rule::kParameter, "%s is not sorted: score %ld is larger than the one before",
         list.span.role, i);
  }
}

// Writes the UB addresses of the records in their merged order, and returns how many.
static Int MergeOrder(Int* order, MergedList* lists, int count, bool suspends) {
  for (Int written = 0;; ++written) {
    MergedList* best = nullptr;
    for (MergedList* list = lists; list < lists + count; ++list) {
      if (list->taken == list->length) {
        if (suspends) return written;
      } else if (!best || list->scores[list->taken] > best->scores[best->taken]) {
        best = list;
      }
    }
    if (!best) return written;
    order[written] = best->span.begin + best->taken++ * kRecordBytes;
  }
}

static void RequireRepeatable(const Local* src, const Int* lengths, int count, bool suspends) {
  bool repeatable = count == kLists && !suspends;
  for (int i = 1; i < count; ++i) {
    repeatable &= lengths[i] == lengths[0] &&
                  src[i].address == src[i - 1].address + lengths[0] * kRecordBytes;
  }
  if (repeatable) return;
  Fail(Rule::kParameter,
       "repeats need four lists of one length that follow each other, and no suspension");
}

void MergeLists(const Local& dst, const Local* src, const Int* lengths, Type type, Int valid_bits,
                bool suspends, Int repeats, Site site) {
  Core& core = Issue("MrgSort", site);
  core.Require(kSortable, type);
  InRange("repeatTimes", repeats, 1, kMaxRepeats);
  if (valid_bits != 3 && valid_bits != 7 && valid_bits != 15)
    Fail(Rule::kParameter, "validBit is %ld, not 3, 7 or 15", valid_bits);
  const int count = __builtin_popcount(valid_bits);
  Int total = 0;
  for (int i = 0; i < kLists; ++i) {
    // The manual does not say whether an empty list counts as exhausted.
    InRange("a list's length", lengths[i], suspends && i < count, kLongestList);
    if (i < count) total += lengths[i];
  }
  InRange("the lists' total length", total, 1, kLists * kLongestList);
  if (repeats > 1) RequireRepeatable(src, lengths, count, suspends);

  // A suspended merge might write as much as a whole one, so the rest of that becomes undefined.
  const Int repeat_bytes = total * kRecordBytes;
  const Span target = DenseSpan(core, "dst", dst, 0, repeats * repeat_bytes);
  const Lanes out = Reserve(core, target);
  float* const values = core.Scratch<float>(total);
  Int* const order = core.Scratch<Int>(total);
  Int merged = 0;
  for (Int start = 0; start < repeats * repeat_bytes; start += repeat_bytes) {
    MergedList lists[kLists] = {};
    Scores scores(core, type);
    for (Int i = 0, before = 0; i < count; before += lengths[i++]) {
      if (lengths[i] == 0) continue;
      const Span span =
          DenseSpan(core, kListNames[i], src[i], start, lengths[i] * kRecordBytes, kRecordBytes);
      CheckOverlap(core, target, span, Sharing::kNone);
      CheckOrder(core, kVector, span, false);
      Record(core, kVectorRead, span);
      lists[i] = {span, values + before, lengths[i], 0};
      scores.Take(lists[i].scores, span, 0, kRecordBytes, lengths[i]);
    }
    if (scores.defined) std::for_each(lists, lists + count, RequireFalling);
    const Int written = scores.defined ? MergeOrder(order, lists, count, suspends) : 0;
    memset(out.defined + start, 0, repeat_bytes);
    for (Int i = 0; i < written; ++i) {
      memcpy(out.data + start + i * kRecordBytes, core.memory.data + order[i], kRecordBytes);
      memcpy(out.defined + start + i * kRecordBytes, core.memory.defined + order[i], kRecordBytes);
    }
    merged += scores.defined ? written : total;
    core.last_merge = {suspends, scores.defined};
    for (int i = 0; i < kLists; ++i) core.last_merge.taken[i] = lists[i].taken;
  }
  UseVector(core, target, {}, kSortCostPerRecord(merged));
}

// The vendor's own routines read this register with no event first, so the read itself waits.
void MergedCounts(uint16_t* taken, Site site) {
  Core& core = Enter("GetMrgSortResult", site);
  if (!core.last_merge.suspended)
    Fail(Rule::kParameter, "it must follow a MrgSort with ifExhaustedSuspension");
  if (!core.last_merge.defined)
    Fail(Rule::kUndefined, "the counts depend on scores that were never written");
  core.timeline.Order(kVector, kScalar);
  memcpy(taken, core.last_merge.taken, sizeof(core.last_merge.taken));
}

void SplitRecords(const Local& scores, const Local& indices, const Local& records, Type type,
                  Int repeats, Site site) {
  Core& core = Issue("Extract", site);
  if (core.chip.arch == k310P)
    Fail(Rule::kUnsupported, "the emulator lacks the 32-byte records of ascend310p");
  core.Require(kSortable, type);
  InRange("the repeat count", repeats, 1, kMaxRepeats);
  const Int size = kSizeOf[type], count = repeats * kGroup;
  const Span source = DenseSpan(core, "the records", records, 0, count * kRecordBytes),
             first = DenseSpan(core, "dstValue", scores, 0, count * size),
             second = DenseSpan(core, "dstIndex", indices, 0, count * kIndexBytes);
  CheckOverlap(core, first, source, Sharing::kNone);
  CheckOverlap(core, second, source, Sharing::kNone);
  CheckOverlap(core, first, second, Sharing::kNone);
  for (const Span& target : {first, second})
    UseVector(core, target, {&source}, kCompactCost(repeats));
  const Lanes in = Read(core, source), x = Reserve(core, first), y = Reserve(core, second);
  for (const auto plane : {&Lanes::data, &Lanes::defined}) {
    for (Int i = 0; i < count; ++i) {
      memcpy(x.*plane + i * size, in.*plane + i * kRecordBytes, size);
      memcpy(y.*plane + i * kIndexBytes, in.*plane + i * kRecordBytes + kIndexBytes, kIndexBytes);
    }
  }
}

}  // namespace ms_ops::emu
