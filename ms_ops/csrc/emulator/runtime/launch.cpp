// One launch from end to end: tiling, the cores, the checks at exit and the record.
#include <stdio.h>

#include <algorithm>

#include "../include/emulator/entry.h"
#include "host.h"
#include "launch_state.h"

namespace ms_ops::emu {

static Int BytesOf(const gert::Tensor& tensor) {
  return tensor.GetShapeSize() * ge::GetSizeByDataType(tensor.type_);
}

static std::string RecordOf(const char* kernel, Launch& launch) {
  const Counts& counts = launch.counts;
  std::string work;
  for (const Timeline& core : launch.timelines)
    work += Text(work.empty() ? "%ld" : ",%ld", core.work);
  return Text(
             R"({"kernel":"%s","block_dim":%ld,"gm_bytes":%ld,"scalar_gm_accesses":%ld,"vector_calls":%ld,"ub_bytes":%ld,"core_work":[)",
             kernel, launch.block_dim, counts.gm_bytes, counts.scalar_gm_accesses,
             counts.vector_calls, counts.ub_bytes) +
         work + "]," + Replay(launch.timelines) + "}";
}

static void Run(const Kernel& kernel, const MsOpsCall& call, Launch& launch) {
  const ops::OpDef& definition = *kernel.definition;
  if (std::string(call.kernel) != definition.type_)
    Fail(Rule::kLaunch, "this library cannot run %s", call.kernel);
  if (call.num_outputs == 0) Fail(Rule::kLaunch, "the call has no outputs");
  HostCall host(definition, *launch.chip, call);
  if (kernel.column >= 0 && kernel.column != host.column)
    Fail(Rule::kLaunch, "this library was compiled for other types");
  // CANN neither tiles nor launches a call whose outputs are all empty.
  const gert::Tensor* outputs = host.node.outputs;
  if (std::none_of(outputs, outputs + call.num_outputs, BytesOf)) return;
  host.Tile();

  launch.block_dim = host.tiling.block_dim_;
  launch.key = host.tiling.key_;
  launch.tiling = host.tiling.data_.bytes_;
  launch.tiling_bytes = host.tiling.data_.size_;
  for (Int i = 0; i < call.num_inputs; ++i) {
    launch.AddTensor(Text("the input '%s'", definition.inputs_.items[i].name_), GmTensor::kInput,
                     call.inputs[i].data, BytesOf(host.node.inputs[i]));
  }
  for (Int i = 0; i < call.num_outputs; ++i) {
    const ops::OpParamDef& output = OnChip(definition, kernel.soc, definition.outputs_.items[i]);
    launch.AddTensor(Text("the output '%s'", output.name_), GmTensor::kOutput, call.outputs[i].data,
                     BytesOf(host.node.outputs[i]));
    if (output.has_init_value_ && host.tiling.need_atomic_)
      launch.init_values += Text(launch.init_values.empty() ? "'%s'" : " or '%s'", output.name_);
  }
  const Zeroed<uint8_t> workspace(host.UserWorkspaceBytes());
  launch.AddTensor("the workspace", GmTensor::kWorkspace, workspace, host.UserWorkspaceBytes());

  launch.detail = RecordedDetail();
  RunCores(launch, kernel.entry);
  if (!launch.key_matched && (launch.key_tested || launch.key != 0))
    Fail(Rule::kLaunch, "the kernel has no TILING_KEY_IS branch for key %lu", launch.key);
  launch.CheckOutputs();
  if (launch.detail != Timeline::kNothing) KeepRecord(RecordOf(definition.type_, launch));
}

// CANN's runtime measures such an output once, when it registers the binary, and fills that many
// bytes at every later launch. A fault on never-written bytes says so, before its rule's name.
static std::string WithInitValueNote(const Launch& launch, std::string failure) {
  const size_t rule = failure.rfind(" [undefined]");
  if (launch.init_values.empty() || rule == std::string::npos) return failure;
  return failure.insert(
      rule, "; InitValue does not clear " + launch.init_values +
                ", since CANN clears only as many bytes as the operator's first launch needed, so "
                "the kernel must write them itself");
}

// Calls `body` on a new launch, and turns whatever it throws into the message.
template <typename Body>
static bool Guarded(const Kernel& kernel, char* message, size_t capacity, Body body) {
  Launch launch;
  launch.title = Text("%s on emulated %s", kernel.definition->type_, kernel.soc);
  launch.auto_sync = kernel.auto_sync;
  std::string failure;
  try {
    launch.chip = &ChipNamed(kernel.soc);
    body(launch);
    return true;
  } catch (const Fault& fault) {
    failure = Describe(launch.title, fault);
  } catch (const std::string& described) {
    failure = described;
  } catch (const std::exception& error) {
    failure = Describe(launch.title, {Rule::kLaunch, error.what()});
  }
  snprintf(message, capacity, "%s", WithInitValueNote(launch, failure).c_str());
  return false;
}

int LaunchKernel(const Kernel& kernel, const MsOpsCall* call, char* message, size_t capacity) {
  return !Guarded(kernel, message, capacity, [&](Launch& launch) { Run(kernel, *call, launch); });
}

int64_t DryRunKernel(const Kernel& kernel, const uint8_t* tiling, size_t tiling_bytes, uint64_t key,
                     char* message, size_t capacity) {
  Int ub_bytes = -1;
  Guarded(kernel, message, capacity, [&](Launch& launch) {
    launch.block_dim = 1;
    launch.key = key;
    launch.tiling = tiling;
    launch.tiling_bytes = tiling_bytes;
    const size_t tensors = kernel.definition->inputs_.size + kernel.definition->outputs_.size + 1;
    for (size_t i = 0; i < tensors; ++i)
      launch.AddTensor(Text("argument %zu of a dry run", i), GmTensor::kWorkspace, nullptr, 0);
    RunCores(launch, kernel.entry);
    ub_bytes = launch.counts.ub_bytes;
  });
  return ub_bytes;
}

}  // namespace ms_ops::emu
