// What Python asks the runtime. Each answer is JSON, valid until the thread's next question, or
// else an exclamation mark and the message of a fault.
#include <atomic>
#include <mutex>

#include "host.h"

#define MS_OPS_QUERY extern "C" __attribute__((visibility("default")))

namespace ms_ops::emu {

template <typename Items, typename Format>
static std::string JsonList(const Items& items, Format format) {
  std::string list;
  for (const auto& item : items) list += (list.empty() ? "" : ",") + std::string(format(item));
  return "[" + list + "]";
}

static std::string Quoted(const char* name) { return Text("\"%s\"", name); }

template <typename Compose>
static const char* Answer(const std::string& subject, Compose compose) {
  static thread_local std::string answer;
  try {
    answer = compose();
  } catch (const Fault& fault) {
    answer = "!" + Describe(subject, fault);
  } catch (const std::exception& error) {
    answer = "!" + Describe(subject, {Rule::kLaunch, error.what()});
  }
  return answer.c_str();
}

MS_OPS_QUERY const char* ms_ops_emu_describe(const ops::OpDef* definition, const char* soc) {
  return Answer(definition->type_, [=] {
    CheckDefinition(*definition);
    const auto tensor = [=](const ops::OpParamDef& declared) {
      const ops::OpParamDef& own = OnChip(*definition, soc, declared);
      const auto name = [](ge::DataType type) { return Quoted(DtypeName(type)); };
      return "[" + Quoted(own.name_) + "," + JsonList(own.types_, name) + "," +
             JsonList(own.binary_types_.size ? own.binary_types_ : own.types_, name) +
             (own.auto_contiguous_ ? ",true]" : ",false]");
    };
    const auto attr = [](const ops::OpAttrDef& own) {
      return Text(R"(["%s",%d,%d,%ld,"%a"])", own.name_, own.kind_, own.required_, own.integer_,
                  own.real_);
    };
    return "[" + JsonList(definition->inputs_, tensor) + "," +
           JsonList(definition->outputs_, tensor) + "," + JsonList(definition->attrs_, attr) + "," +
           JsonList(definition->core_.configs_,
                    [](const ops::OpAICoreConfig& config) { return Quoted(config.name_); }) +
           "]";
  });
}

MS_OPS_QUERY const char* ms_ops_emu_layout(const optiling::TilingDef* layout) {
  return Answer(layout->name_, [=] {
    if (layout->fields_.Overflowed())
      Fail(Rule::kLaunch, "the tiling data has more than 256 fields");
    return "[" + Quoted(layout->name_) + "," +
           JsonList(layout->fields_,
                    [](const optiling::TilingDef::Field& field) {
                      return Text(R"(["%s","%c%zu",%zu,%zu])", field.name, field.kind,
                                  field.element_bytes, field.length, field.offset);
                    }) +
           "]";
  });
}

MS_OPS_QUERY const char* ms_ops_emu_infer(const ops::OpDef* definition, const char* soc,
                                          const MsOpsCall* call) {
  return Answer(Text("%s on emulated %s", definition->type_, soc), [=] {
    HostCall host(*definition, ChipNamed(soc), *call);
    host.Infer();
    return JsonList(definition->outputs_, [&](const ops::OpParamDef& declared) {
      const gert::Tensor& output = host.node.outputs[&declared - definition->outputs_.items];
      std::string dims;
      for (size_t axis = 0; axis < output.shape_.GetDimNum(); ++axis)
        dims += Text(axis ? ",%ld" : "%ld", output.shape_[axis]);
      return "[[" + dims + "]," + Quoted(DtypeName(output.type_)) + "]";
    });
  });
}

MS_OPS_QUERY const char* ms_ops_emu_tile(const ops::OpDef* definition, const char* soc,
                                         const MsOpsCall* call) {
  return Answer(Text("%s on emulated %s", definition->type_, soc), [=] {
    HostCall host(*definition, ChipNamed(soc), *call);
    host.Tile();
    std::string answer = Text("[%ld,%lu,%ld,\"", host.tiling.block_dim_, host.tiling.key_,
                              host.UserWorkspaceBytes());
    for (size_t i = 0; i < host.tiling.data_.size_; ++i)
      answer += Text("%02x", host.tiling.data_.bytes_[i]);
    return answer + "\"]";
  });
}

// Launches on any thread are recorded while at least one recording is open.
static std::mutex records_mutex;
static std::vector<std::string> records;
static std::atomic<int> recordings{0}, traces{0};

Timeline::Detail RecordedDetail() {
  return traces > 0 ? Timeline::kCalls : recordings > 0 ? Timeline::kSteps : Timeline::kNothing;
}

void KeepRecord(const std::string& record) {
  const std::lock_guard<std::mutex> lock(records_mutex);
  if (recordings > 0) records.push_back(record);
}

MS_OPS_QUERY size_t ms_ops_emu_start_recording(int traced) {
  const std::lock_guard<std::mutex> lock(records_mutex);
  ++recordings;
  traces += traced;
  return records.size();
}

MS_OPS_QUERY const char* ms_ops_emu_stop_recording(size_t start, int traced) {
  return Answer("record_launches", [=] {
    const std::lock_guard<std::mutex> lock(records_mutex);
    const std::vector<std::string> own(records.begin() + start, records.end());
    traces -= traced;
    if (--recordings == 0) records.clear();
    return JsonList(own, [](const std::string& record) { return record; });
  });
}

}  // namespace ms_ops::emu
