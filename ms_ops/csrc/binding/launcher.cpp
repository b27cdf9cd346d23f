#include "binding/launcher.h"

#include <cstdio>
#include <cstring>
#include <stdexcept>

#include "binding/export.h"
#include "binding/format1.h"
#include "binding/library.h"

namespace ms_ops {
namespace {

// "name=12" is an integer, and "name=#3fe0000000000000" the bits of a double. The result points
// into `word`.
MsOpsAttr ParseAttr(std::string& word) {
  const size_t equals = word.find('=');
  const std::string value = word.substr(equals + 1);
  word.resize(equals);
  MsOpsAttr attr{word.c_str(), 0, 0};
  if (value.at(0) == '#') {
    const uint64_t bits = std::stoull(value.substr(1), nullptr, 16);
    std::memcpy(&attr.real, &bits, sizeof bits);
  } else {
    attr.integer = std::stoll(value);
  }
  return attr;
}

// Names and values in turn, and then a null.
class ListedAttributes : public Attributes {
 public:
  explicit ListedAttributes(const char* const* words) : words_(words) {}

  std::optional<std::string> Find(const char* name) const override {
    for (const char* const* pair = words_; *pair != nullptr; pair += 2) {
      if (std::strcmp(pair[0], name) == 0) return pair[1];
    }
    return std::nullopt;
  }

 private:
  const char* const* words_;
};

}  // namespace

std::string Attributes::Get(const char* name) const {
  std::optional<std::string> value = Find(name);
  if (!value) throw std::logic_error(std::string("the attribute ") + name + " is missing");
  return *std::move(value);
}

Rule ReadRule(const Attributes& attributes) {
  return Rule(attributes.Get("ms_ops_inputs"), attributes.Get("ms_ops_outputs"),
              attributes.Get("ms_ops_picks_from"));
}

void Launch(const Attributes& attributes, const std::vector<MsOpsTensor>& tensors) {
  const std::string kernel = attributes.Get("ms_ops_kernel");
  const std::string library = attributes.Get("ms_ops_library");
  const Rule rule = ReadRule(attributes);
  rule.CheckShapes(tensors);
  if (const auto types = attributes.Find("ms_ops_types")) {
    rule.CheckTypes(*types, tensors);
  } else if (library.empty()) {  // Format 1 names a library only for the emulator, which checks.
    rule.CheckTypes(Format1Types(kernel), tensors);
  }
  rule.CheckSums(attributes.Find("ms_ops_sums").value_or(""), tensors);

  std::vector<std::string> words = Split(attributes.Get("ms_ops_attrs"), ' ');
  std::vector<MsOpsAttr> values;
  for (std::string& word : words) values.push_back(ParseAttr(word));
  const int64_t num_inputs = rule.num_inputs();
  const MsOpsCall call{kernel.c_str(),
                       tensors.data(),
                       num_inputs,
                       tensors.data() + num_inputs,
                       static_cast<int64_t>(tensors.size()) - num_inputs,
                       values.data(),
                       static_cast<int64_t>(values.size())};
  char message[4096];
  if (FindLaunch(library)(&call, message, sizeof message) != 0) throw std::runtime_error(message);
}

// For ctypes. `sizes` holds the shapes one after another. Returns 0, or 1 with the cause.
MS_OPS_EXPORT int ms_ops_run(const char* const* attributes, int count, void* const* data,
                             const int* ranks, const int64_t* sizes, const char* const* dtypes,
                             char* message, int capacity) {
  try {
    std::vector<MsOpsTensor> tensors;
    for (int i = 0; i < count; sizes += ranks[i++]) {
      tensors.push_back({data[i], sizes, ranks[i], dtypes[i]});
    }
    Launch(ListedAttributes(attributes), tensors);
    return 0;
  } catch (const std::exception& error) {
    std::snprintf(message, capacity, "%s", error.what());
    return 1;
  }
}

}  // namespace ms_ops
