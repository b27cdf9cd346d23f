// GM: bounds, definedness, the order of one core's accesses, conflicts between cores, and the
// scalar unit's cache, which is coherent with neither DMA nor the other cores.
#include <string.h>

#include "launch_state.h"
#include "numbers.h"
#include "spans.h"

namespace ms_ops::emu {

constexpr Int kLineBytes = 64;

GmTensor& Launch::AddTensor(const std::string& name, GmTensor::Role role, void* data, Int bytes) {
  GmTensor& tensor = tensors.emplace_back();
  tensor.name = name;
  tensor.role = role;
  tensor.data = static_cast<uint8_t*>(data);
  tensor.bytes = bytes;
  if (role != GmTensor::kInput) tensor.defined.Allocate(bytes);
  return tensor;
}

void Launch::CheckOutputs() const {
  for (const GmTensor& tensor : tensors) {
    if (tensor.role != GmTensor::kOutput || AllDefined(tensor.defined, tensor.bytes)) continue;
    Int byte = 0;
    while (tensor.defined[byte] == 0xFF) ++byte;
    const auto culprit = tensor.spoiled.find(byte / kBlockBytes);
    if (culprit == tensor.spoiled.end()) {
      throw Describe(
          title, {Rule::kUndefined, Text("byte %ld of %s, which has %ld, is left unwritten", byte,
                                         tensor.name.c_str(), tensor.bytes)});
    }
    const auto& [core, call] = culprit->second;
    throw Describe(
        Text("%s, core %d, %s", title.c_str(), core, Describe(call).c_str()),
        {Rule::kUndefined, Text("byte %ld of %s comes from bytes that were never written", byte,
                                tensor.name.c_str())});
  }
}

GmRange Locate(Core& core, uint64_t address, Int bytes, int alignment, bool write) {
  const uint64_t index = (address - Launch::kFirstAddress) / Launch::kSpacing;
  if (index >= core.launch.tensors.size())
    Fail(Rule::kGmAccess, "the address %#lx is in no tensor", address);
  GmTensor& tensor = core.launch.tensors[index];
  const Int offset = address - Launch::AddressOf(index);
  const char* name = tensor.name.c_str();
  if (offset < 0 || offset + bytes > tensor.bytes) {
    Fail(Rule::kGmAccess, "it %s bytes %ld..%ld, outside %s, which has %ld",
         write ? "writes" : "reads", offset, offset + bytes, name, tensor.bytes);
  }
  if (offset & (alignment - 1))
    Fail(Rule::kGmAccess, "byte %ld of %s is not aligned to the element size", offset, name);
  if (write && tensor.role == GmTensor::kInput) Fail(Rule::kGmAccess, "it writes to %s", name);
  return {&tensor, offset};
}

static ByteMask ByOtherCores(const Core& core, const GmStamp& stamp) {
  if (stamp.tick > core.started) return stamp.others;
  return stamp.tick > core.launch.phase_start ? stamp.others | stamp.mine : 0;
}

static std::string CoreAt(const Core& core, Tick tick) {
  int index = core.index;
  for (const auto& [start, turn] : core.launch.turns) index = start < tick ? turn : index;
  return index == core.index ? "another core" : Text("core %d", index);
}

// Checks an access on `pipe` against earlier ones of kind `use`, by this core and by the others.
static void CheckAgainst(Core& core, Pipe pipe, GmRange range, Int bytes, GmTensor::Use use) {
  const GmStamp* stamps = range.tensor->stamps[use];
  if (!stamps) return;
  const bool wrote = use != GmTensor::kReads;
  const Pipe other = wrote ? kStore : kLoad;
  Tick latest = 0;
  ForEachBlockOf(range.offset, range.offset + bytes, [&](Int block, ByteMask touched) {
    const GmStamp& stamp = stamps[block];
    if (const ByteMask shared = ByOtherCores(core, stamp) & touched) {
      Fail(Rule::kCores, "byte %ld of %s is also %s by %s, with no SyncAll between",
           block * kBlockBytes + __builtin_ctz(shared), range.tensor->name.c_str(),
           wrote ? "written" : "read", CoreAt(core, stamp.tick).c_str());
    }
    if (stamp.mine & touched) latest = Most(latest, stamp.dma.Latest(touched));
  });
  if (latest > core.known[pipe][other])
    core.Hazard(pipe, other, latest, range.tensor->name.c_str(), wrote);
}

static void CheckAndRecord(Core& core, Pipe pipe, GmRange range, Int bytes, GmTensor::Use use) {
  for (const GmTensor::Use earlier : {GmTensor::kWrites, GmTensor::kAtomics, GmTensor::kReads}) {
    if (earlier != use || use == GmTensor::kWrites) CheckAgainst(core, pipe, range, bytes, earlier);
  }
  GmTensor& tensor = *range.tensor;
  if (!tensor.stamps[use])
    tensor.stamps[use].Allocate(RoundUp(tensor.bytes, kLineBytes) / kBlockBytes);
  GmStamp* stamps = tensor.stamps[use];
  const Tick settled = use == GmTensor::kWrites ? core.known[kStore][kStore] : core.now - 1;
  ForEachBlockOf(range.offset, range.offset + bytes, [&](Int block, ByteMask touched) {
    GmStamp& stamp = stamps[block];
    if (stamp.tick <= core.started) stamp = {{}, 0, 0, ByOtherCores(core, stamp)};
    stamp.tick = core.now;
    stamp.mine |= touched;
    if (pipe != kScalar) stamp.dma.Set(core.now, touched, settled);
  });
}

[[noreturn]] static void SharedLine(const GmTensor& tensor, Int line, const std::string& other) {
  Fail(Rule::kCores,
       "a scalar store writes back all 64 bytes from byte %ld of %s, and %s writes there too",
       line * kLineBytes, tensor.name.c_str(), other.c_str());
}

// Checks any access to a line that some scalar unit has cached.
static void CheckLine(Core& core, const GmTensor& tensor, Int line, CacheLineState& state,
                      Pipe pipe, bool write) {
  const uint64_t self = 1ULL << core.index;
  const bool theirs = state.storer >= 0 && state.storer != core.index;
  if (write && theirs && (state.dirty || state.stored > core.launch.phase_start))
    SharedLine(tensor, line, Text("core %d", state.storer));
  if (state.dirty && (pipe != kScalar || (theirs && state.stored <= core.launch.phase_start))) {
    Fail(Rule::kCores,
         "the line at byte %ld of %s has a scalar store still in the cache of core %d; call "
         "DataCacheCleanAndInvalid",
         line * kLineBytes, tensor.name.c_str(), state.storer);
  }
  if (pipe == kScalar && (state.stale & self)) {
    Fail(Rule::kCores,
         "the line at byte %ld of %s was written after this core cached it; call "
         "DataCacheCleanAndInvalid",
         line * kLineBytes, tensor.name.c_str());
  }
  if (write) state.stale |= state.cached & (pipe == kScalar ? ~self : ~0ULL);
}

static void CheckCachedLines(Core& core, Pipe pipe, GmRange range, Int bytes) {
  auto& lines = range.tensor->lines;
  if (lines.empty()) return;
  for (Int line = range.offset / kLineBytes; line * kLineBytes < range.offset + bytes; ++line) {
    const auto found = lines.find(line);
    if (found != lines.end())
      CheckLine(core, *range.tensor, line, found->second, pipe, pipe == kStore);
  }
}

void LoadGm(Core& core, GmRange source, Int bytes, uint8_t* data, uint8_t* defined) {
  const GmTensor& tensor = *source.tensor;
  memcpy(data, tensor.data + source.offset, bytes);
  if (tensor.role == GmTensor::kInput) {
    memset(defined, 0xFF, bytes);
    return;
  }
  CheckAndRecord(core, kLoad, source, bytes, GmTensor::kReads);
  CheckCachedLines(core, kLoad, source, bytes);
  memcpy(defined, tensor.defined + source.offset, bytes);
}

static void CombineAtomically(Core& core, Lanes target, const uint8_t* data, const uint8_t* defined,
                              Int bytes) {
  const Type type = core.atomic_type;
  const int size = kSizeOf[type];
  const Int count = bytes / size;
  core.scratch_used = 0;
  PropagateDefined(core, target.defined, size, {target.defined, defined}, size, count);
  WithWideType(type, [&](auto zero) {
    using T = decltype(zero);
    const T* old = static_cast<const T*>(Widen(core, type, target.data, count));
    const T* given = static_cast<const T*>(Widen(core, type, data, count));
    T* result = core.Scratch<T>(count);
    if (core.atomic == Atomic::kAdd) {
      for (Int i = 0; i < count; ++i) result[i] = old[i] + given[i];
    } else {
      for (Int i = 0; i < count; ++i)
        result[i] =
            core.atomic == Atomic::kMax ? Larger(old[i], given[i]) : Smaller(old[i], given[i]);
    }
    Narrow(type, target.data, result, count);
  });
}

void StoreGm(Core& core, GmRange target, Int bytes, const uint8_t* data, const uint8_t* defined) {
  GmTensor& tensor = *target.tensor;
  const bool atomic = core.atomic != Atomic::kNone;
  CheckAndRecord(core, kStore, target, bytes, atomic ? GmTensor::kAtomics : GmTensor::kWrites);
  CheckCachedLines(core, kStore, target, bytes);
  const Lanes out{tensor.data + target.offset, tensor.defined + target.offset};
  if (atomic) {
    CombineAtomically(core, out, data, defined, bytes);
  } else {
    memcpy(out.data, data, bytes);
    memcpy(out.defined, defined, bytes);
  }
  // Not yet a fault, since a later copy may replace them. Blame is kept for a bounded few.
  constexpr size_t kMostBlamed = 1 << 16;
  if (tensor.role != GmTensor::kOutput || AllDefined(out.defined, bytes)) return;
  for (Int byte = 0; byte < bytes && tensor.spoiled.size() < kMostBlamed; ++byte) {
    if (out.defined[byte] != 0xFF)
      tensor.spoiled[(target.offset + byte) / kBlockBytes] = {core.index, core.call};
  }
}

static GmRange ScalarAccess(Core& core, uint64_t address, Int index, int size, bool write) {
  const GmRange range = Locate(core, address + index * size, size, size, write);
  ++core.launch.counts.scalar_gm_accesses;
  core.launch.counts.gm_bytes += size;
  core.timeline.TouchLine((address + index * size) / kLineBytes);
  GmTensor& tensor = *range.tensor;
  if (tensor.role == GmTensor::kInput) return range;

  CheckAndRecord(core, kScalar, range, size, write ? GmTensor::kWrites : GmTensor::kReads);
  const Int line = range.offset / kLineBytes;
  CacheLineState& state = tensor.lines[line];
  CheckLine(core, tensor, line, state, kScalar, write);
  state.cached |= 1ULL << core.index;
  if (!write) return range;
  // The whole line is fetched and written back, so all of it must be settled and this core's own.
  for (const GmTensor::Use use : {GmTensor::kWrites, GmTensor::kAtomics}) {
    for (Int block = 2 * line; tensor.stamps[use] && block < 2 * line + 2; ++block) {
      const GmStamp& stamp = tensor.stamps[use][block];
      if (ByOtherCores(core, stamp)) SharedLine(tensor, line, CoreAt(core, stamp.tick));
      if (stamp.dma.tick > core.known[kScalar][kStore])
        core.Hazard(kScalar, kStore, stamp.dma.tick, "its 64-byte line", true);
    }
  }
  state.storer = core.index;
  if (!state.dirty || range.offset < state.first_dirty) state.first_dirty = range.offset;
  state.dirty = true;
  state.stored = core.now;
  return range;
}

void GetGlobal(uint64_t address, Int index, int size, void* value, Site site) {
  const auto [tensor, offset] = ScalarAccess(Issue("GetValue", site), address, index, size, false);
  if (tensor->role != GmTensor::kInput && !AllDefined(tensor->defined + offset, size)) {
    Fail(Rule::kUndefined, "byte %ld of %s was never written, or comes from bytes that were not",
         offset, tensor->name.c_str());
  }
  memcpy(value, tensor->data + offset, size);
}

void SetGlobal(uint64_t address, Int index, int size, const void* value, Site site) {
  const auto [tensor, offset] = ScalarAccess(Issue("SetValue", site), address, index, size, true);
  memcpy(tensor->data + offset, value, size);
  memset(tensor->defined + offset, 0xFF, size);
}

void FlushCache(uint64_t address, bool entire, Site site) {
  Core& core = Enter("DataCacheCleanAndInvalid", site);
  core.timeline.Work(kScalar, kLatency[kStore]);
  // The manual promises only the part of a line from the given address on.
  const auto flush = [&](CacheLineState& state, Int from) {
    state.cached &= ~(1ULL << core.index);
    state.stale &= ~(1ULL << core.index);
    if (state.storer == core.index && from <= state.first_dirty) state.dirty = false;
  };
  if (entire) {
    for (GmTensor& tensor : core.launch.tensors) {
      for (auto& [line, state] : tensor.lines) flush(state, 0);
    }
    return;
  }
  const auto [tensor, offset] = Locate(core, address, 0, 1, false);
  const auto found = tensor->lines.find(offset / kLineBytes);
  if (found != tensor->lines.end()) flush(found->second, offset);
}

}  // namespace ms_ops::emu
