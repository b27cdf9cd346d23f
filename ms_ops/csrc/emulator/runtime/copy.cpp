// DataCopy and DataCopyPad: their parameters, and the rows that they move.
#include <string.h>

#include "launch_state.h"
#include "spans.h"

namespace ms_ops::emu {

// A copy's rows, in bytes. The steps are from the start of one row to the start of the next.
struct Layout {
  Int Reach(Int step, Int last_row) const { return (count - 1) * step + last_row; }

  Int count, length;
  Int padded;  // a row's length in UB
  Int source_step, target_step;
};

static const char* NameOf(const Rows& rows) {
  return rows.form >= Rows::kPadded ? "DataCopyPad" : "DataCopy";
}

static Layout LayoutOf(const Core& core, Type type, const Rows& rows, Pipe pipe,
                       Int padding_bytes) {
  const Int size = kSizeOf[type];
  const bool exact = rows.form >= Rows::kPadded;
  core.Require({kAllTypes, exact ? kNoTypes : kAllTypes & ~kBrain, kAllTypes}, type);
  if (rows.form == Rows::kElements) {
    InRange("the count", rows.length, 1, 65535 * kBlockBytes / size);
    const Int bytes = rows.length * size;
    if (bytes % kBlockBytes)
      Fail(Rule::kParameter,
           "the count %ld spans %ld bytes, which would be rounded down to a multiple of 32",
           rows.length, bytes);
    return {1, bytes, bytes, 0, 0};
  }
  const bool extended = rows.form == Rows::kPaddedExt;
  InRange("blockCount", rows.count, 1, 4095);
  InRange("blockLen", rows.length, 1, extended ? 2097151 : 65535);
  InRange("srcStride", rows.source_gap, 0, extended ? UINT32_MAX : 65535);
  InRange("dstStride", rows.target_gap, 0, extended ? UINT32_MAX : 65535);
  const Int length = exact ? rows.length : rows.length * kBlockBytes;
  if (length % size)
    Fail(Rule::kParameter, "blockLen %ld is not a multiple of the element size", length);
  const Int padded = RoundUp(length + padding_bytes, kBlockBytes);
  // A padded copy counts its gap in GM in bytes. Every other gap is in blocks.
  const auto step = [&](Int gap, bool in_gm) {
    return exact && in_gm ? length + gap : padded + gap * kBlockBytes;
  };
  return {rows.count, length, padded, step(rows.source_gap, pipe == kLoad),
          step(rows.target_gap, pipe == kStore)};
}

// The rows of a copy in UB. Rows with no gaps between them are handled as one.
struct LocalRows {
  LocalRows(Core& core, Track track, const Local& tensor, const Layout& layout, Int step,
            Int length)
      : track(track),
        whole(DenseSpan(core, track < kVectorRead ? "dst" : "src", tensor, 0,
                        layout.Reach(step, length))),
        step(step),
        length(step == length ? layout.count * length : length) {}

  template <typename Visit>
  void ForEach(Visit visit) const {
    for (Span row = whole; row.begin < whole.end; row.begin += Most(step, length)) {
      row.end = row.begin + length;
      visit(row);
    }
  }
  void Check(Core& core, Pipe pipe) const {
    ForEach([&](const Span& row) { CheckOrder(core, pipe, row, track < kVectorRead); });
  }
  void Use(Core& core) const {
    ForEach([&](const Span& row) { Record(core, track, row); });
  }

  Track track;
  Span whole;
  Int step, length;
};

// Counts a copy whose rows begin at `offset` in a tensor of GM.
static void CountCopy(Core& core, Pipe pipe, const Layout& layout, Int offset) {
  core.launch.counts.gm_bytes += layout.count * layout.length;
  if (core.launch.detail == Timeline::kNothing) return;
  const Int step = pipe == kLoad ? layout.source_step : layout.target_step;
  // GM moves whole blocks, and rows that adjoin there are one run to it.
  const bool adjoining = step == layout.length;
  const Int runs = adjoining ? 1 : layout.count, length = layout.count / runs * layout.length;
  Int bytes = 0, partial = 0;
  for (Int run = 0; run < runs; ++run, offset += step) {
    bytes += RoundUp(offset % kBlockBytes + length, kBlockBytes);
    partial += (offset | length) % kBlockBytes != 0;
  }
  const CopyCost& cost = pipe == kLoad ? kLoadCost : kStoreCost;
  const Int rows = layout.source_step == layout.target_step ? runs : layout.count;
  Int cycles = cost.fixed + rows * cost.per_row + CeilDiv(bytes, cost.bytes_per_cycle);
  if (pipe == kStore) cycles += partial * kPartialStoreCycles;
  const bool read_and_written = pipe == kStore && core.atomic != Atomic::kNone;
  core.timeline.Copy(pipe, cycles, read_and_written ? 2 * bytes : bytes);
}

void CopyIn(const Local& target, uint64_t source, Type type, const Rows& rows,
            const Padding& padding, Site site) {
  Core& core = Issue(NameOf(rows), site);
  const int size = kSizeOf[type];
  InRange("leftPadding", padding.left, 0, kBlockBytes / size);
  InRange("rightPadding", padding.right, 0, kBlockBytes / size);
  if (padding.fill && size == 8) InRange("the padding value of a 64-bit type", padding.value, 0, 0);
  const Int left = padding.left * size, right = padding.right * size;
  const Layout layout = LayoutOf(core, type, rows, kLoad, left + right);
  GmRange from = Locate(core, source, layout.Reach(layout.source_step, layout.length), size, false);
  const LocalRows written(core, kLoadWrite, target, layout, layout.target_step, layout.padded);
  written.Check(core, kLoad);
  written.Use(core);
  Int to = target.address;
  CountCopy(core, kLoad, layout, from.offset);
  for (Int row = 0; row < layout.count;
       ++row, from.offset += layout.source_step, to += layout.target_step) {
    uint8_t *data = core.memory.data + to, *defined = core.memory.defined + to;
    LoadGm(core, from, layout.length, data + left, defined + left);
    if (layout.padded == layout.length) continue;
    const Int after = left + layout.length, rest = (layout.padded - after) / size;
    if (left + right == 0) {
      // With no padding asked for, the row's first element fills its last block.
      Fill(data + after, data, size, rest);
      Fill(defined + after, defined, size, rest);
      continue;
    }
    Fill(data, &padding.value, size, padding.left);
    Fill(data + after, &padding.value, size, rest);
    memset(defined, padding.fill ? 0xFF : 0, left);
    memset(defined + after, padding.fill ? 0xFF : 0, rest * size);
  }
}

void CopyOut(uint64_t target, const Local& source, Type type, const Rows& rows, Site site) {
  Core& core = Issue(NameOf(rows), site);
  if (core.atomic != Atomic::kNone && core.atomic_type != type) {
    Fail(Rule::kParameter, "it copies %s while the atomic mode is for %s", kTypeNames[type],
         kTypeNames[core.atomic_type]);
  }
  const Layout layout = LayoutOf(core, type, rows, kStore, 0);
  GmRange to =
      Locate(core, target, layout.Reach(layout.target_step, layout.length), kSizeOf[type], true);
  const LocalRows read(core, kStoreRead, source, layout, layout.source_step, layout.length);
  read.Check(core, kStore);
  read.Use(core);
  Int from = source.address;
  CountCopy(core, kStore, layout, to.offset);
  for (Int row = 0; row < layout.count;
       ++row, to.offset += layout.target_step, from += layout.source_step) {
    StoreGm(core, to, layout.length, core.memory.data + from, core.memory.defined + from);
  }
}

// Within UB, a copy runs on the vector pipe.
void CopyLocal(const Local& target, const Local& source, Type type, const Rows& rows, Site site) {
  Core& core = Issue("DataCopy", site);
  const Layout layout = LayoutOf(core, type, rows, kVector, 0);
  const LocalRows targets(core, kVectorWrite, target, layout, layout.target_step, layout.length);
  const LocalRows sources(core, kVectorRead, source, layout, layout.source_step, layout.length);
  // Both lists of rows ascend, so one merge finds any pair that overlaps.
  for (Int i = 0, j = 0; i < layout.count && j < layout.count;) {
    const Int written = target.address + i * layout.target_step,
              read = source.address + j * layout.source_step;
    if (written < read + layout.length && read < written + layout.length &&
        (i != j || written != read)) {
      Fail(Rule::kOverlap, "dst and src overlap in part; they must be the same or apart");
    }
    ++(written < read ? i : j);
  }
  sources.Check(core, kVector);
  targets.Check(core, kVector);
  sources.Use(core);
  targets.Use(core);
  const Int to = target.address, from = source.address;
  UseVector(core, Span(), {}, kMoveCost(layout.count * CeilDiv(layout.length, kRepeatBytes)));
  for (uint8_t* plane : {+core.memory.data, +core.memory.defined}) {
    for (Int row = 0; row < layout.count; ++row) {
      memmove(plane + to + row * layout.target_step, plane + from + row * layout.source_step,
              layout.length);
    }
  }
}

void SetAtomic(Atomic mode, Type type, Site site) {
  constexpr const char* kNames[] = {"SetAtomicNone", "SetAtomicAdd", "SetAtomicMax",
                                    "SetAtomicMin"};
  constexpr Types kTypes = kArithmetic | kBrain | SetOf(kInt8);
  Core& core = Enter(kNames[static_cast<int>(mode)], site);
  if (mode != Atomic::kNone)
    core.Require({kTypes, mode == Atomic::kAdd ? kReals | SetOf(kInt16) : kNoTypes, kTypes}, type);
  core.atomic = mode;
  core.atomic_type = type;
  core.atomic_site = site;
}

}  // namespace ms_ops::emu
