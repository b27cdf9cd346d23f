// The functions that `ops.Custom(func_type="aot")` calls. They serve every operator: the kernel,
// its attributes and its shape rule arrive as attributes of the primitive (see backends/aot.py).
//
// MindIR files store the symbols and attributes named here, so these may only be added to.
// MindSpore passes std::string, so this file needs -D_GLIBCXX_USE_CXX11_ABI=0.
#include <stdexcept>
#include <string>
#include <vector>

#include "binding/compile_cache.h"
#include "binding/export.h"
#include "binding/launcher.h"

namespace ms_ops {

// The start of the virtual table of MindSpore's `AotExtra`. Its own header needs all of MindSpore's
// to compile, which would tie this library to one release.
class PrimitiveAttrs {
 public:
  virtual ~PrimitiveAttrs() = default;
  virtual bool Has(std::string name) = 0;
  virtual bool Bool(std::string name) = 0;
  virtual int64_t Int(std::string name) = 0;
  virtual float Float(std::string name) = 0;
  virtual std::string String(std::string name) = 0;
};

namespace {

class StoredAttributes : public Attributes {
 public:
  explicit StoredAttributes(void* extra) : attrs_(static_cast<PrimitiveAttrs*>(extra)) {}

  std::optional<std::string> Find(const char* name) const override {
    if (!attrs_->Has(name)) return std::nullopt;
    return attrs_->String(name);
  }

 private:
  PrimitiveAttrs* attrs_;
};

// Only an exception carries a message through MindSpore.
template <class Body>
auto NamingTheOperator(void* extra, Body body) {
  const StoredAttributes attributes(extra);
  try {
    return body(attributes);
  } catch (const std::exception& error) {
    throw std::runtime_error(attributes.Get("ms_ops_operator") + ": " + error.what());
  }
}

std::vector<Shape> InferShapes(int* ranks, int64_t** shapes, void* extra) {
  return NamingTheOperator(extra, [&](const Attributes& attributes) {
    return ReadRule(attributes).Infer(ranks, shapes);
  });
}

// Python inferred these. A graph loaded from MindIR has no Python to ask again.
std::vector<int> OutputTypeIds(void* extra) {
  std::vector<int> ids;
  for (const std::string& word : Split(StoredAttributes(extra).Get("ms_ops_output_types"), ' ')) {
    ids.push_back(std::stoi(word));
  }
  return ids;
}

int Run(int count, void** data, int* ranks, int64_t** shapes, const char** dtypes, void* extra) {
  std::vector<MsOpsTensor> tensors;
  for (int i = 0; i < count; ++i) tensors.push_back({data[i], shapes[i], ranks[i], dtypes[i]});
  NamingTheOperator(extra, [&](const Attributes& attributes) {
    RefuseOtherBackend(extra);
    Launch(attributes, tensors);
  });
  return 0;
}

}  // namespace
}  // namespace ms_ops

// MindSpore expects one result from an inference function, or a list of them if there are several
// outputs. Only that sets these entries apart: any of them would serve any number of tensors.
#define MS_OPS_ENTRY(Name, pick)                                                   \
  MS_OPS_EXPORT int Name(int count, void** data, int* ranks, int64_t** shapes,     \
                         const char** dtypes, void*, void* extra) {                \
    return ms_ops::Run(count, data, ranks, shapes, dtypes, extra);                 \
  }                                                                                \
  MS_OPS_EXPORT int Name##Init(int*, int64_t**, const char**, void* extra) {       \
    ms_ops::NoteBackendAtSetUp(extra, ms_ops::StoredAttributes(extra));            \
    return 0;                                                                      \
  }                                                                                \
  MS_OPS_EXPORT auto Name##InferShape(int* ranks, int64_t** shapes, void* extra) { \
    return ms_ops::InferShapes(ranks, shapes, extra) pick;                         \
  }                                                                                \
  MS_OPS_EXPORT auto Name##InferType(std::vector<int>, void* extra) {              \
    return ms_ops::OutputTypeIds(extra) pick;                                      \
  }
#define MS_OPS_ENTRIES(inputs)                     \
  MS_OPS_ENTRY(MsOpsKernel##inputs##To1, .front()) \
  MS_OPS_ENTRY(MsOpsKernel##inputs##To2, )         \
  MS_OPS_ENTRY(MsOpsKernel##inputs##To3, )         \
  MS_OPS_ENTRY(MsOpsKernel##inputs##To4, )

MS_OPS_ENTRIES(1)
MS_OPS_ENTRIES(2)
MS_OPS_ENTRIES(3)
MS_OPS_ENTRIES(4)
MS_OPS_ENTRIES(5)
MS_OPS_ENTRIES(6)
MS_OPS_ENTRY(MsOpsKernelManyTo1, .front())
MS_OPS_ENTRY(MsOpsKernelManyToMany, )
