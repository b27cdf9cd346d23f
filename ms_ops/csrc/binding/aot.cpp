// The functions that `ops.Custom(func_type="aot")` calls. They serve every operator: the kernel,
// its attributes and its shape rule arrive as attributes of the primitive (see backends/aot.py).
//
// MindIR files store the symbols and attributes named here, so these may only be added to.
// MindSpore passes std::string, so this file needs -D_GLIBCXX_USE_CXX11_ABI=0.
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "binding/export.h"
#include "binding/library.h"
#include "binding/progress.h"
#include "binding/shape_rule.h"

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

ShapeRule ReadRule(PrimitiveAttrs* attrs) {
  return ShapeRule(attrs->String("ms_ops_inputs"), attrs->String("ms_ops_outputs"),
                   attrs->String("ms_ops_picks_from"));
}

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

// Only an exception carries a message through MindSpore.
template <class Body>
auto NamingTheOperator(PrimitiveAttrs* attrs, Body body) {
  try {
    return body();
  } catch (const std::exception& error) {
    throw std::runtime_error(attrs->String("ms_ops_operator") + ": " + error.what());
  }
}

std::vector<Shape> InferShapes(int* ranks, int64_t** shapes, void* extra) {
  auto* attrs = static_cast<PrimitiveAttrs*>(extra);
  return NamingTheOperator(attrs, [&] { return ReadRule(attrs).Infer(ranks, shapes); });
}

// Python inferred these. A graph loaded from MindIR has no Python to ask again.
std::vector<int> OutputTypeIds(void* extra) {
  const std::string text = static_cast<PrimitiveAttrs*>(extra)->String("ms_ops_output_types");
  std::vector<int> ids;
  for (const std::string& word : Split(text, ' ')) ids.push_back(std::stoi(word));
  return ids;
}

void Launch(int count, void** data, int* ranks, int64_t** shapes, const char** dtypes,
            PrimitiveAttrs* attrs) {
  // Kernels trust their shapes, and in a dynamic graph nothing else has compared them.
  const ShapeRule rule = ReadRule(attrs);
  const std::vector<Shape> expected = rule.Infer(ranks, shapes);
  const int64_t num_inputs = rule.num_inputs(), num_outputs = expected.size();
  if (count != num_inputs + num_outputs) throw std::logic_error("wrong number of tensors");
  std::vector<MsOpsTensor> tensors;
  for (int i = 0; i < count; ++i) {
    if (i >= num_inputs && expected[i - num_inputs] != Shape(shapes[i], shapes[i] + ranks[i])) {
      throw std::logic_error("an output was allocated with the wrong shape");
    }
    tensors.push_back({data[i], shapes[i], ranks[i], dtypes[i]});
  }

  std::vector<std::string> words = Split(attrs->String("ms_ops_attrs"), ' ');
  std::vector<MsOpsAttr> values;
  for (std::string& word : words) values.push_back(ParseAttr(word));
  const std::string kernel = attrs->String("ms_ops_kernel");
  const MsOpsCall call{kernel.c_str(),
                       tensors.data(),
                       num_inputs,
                       tensors.data() + num_inputs,
                       num_outputs,
                       values.data(),
                       static_cast<int64_t>(values.size())};
  char message[4096];
  if (FindLaunch(attrs->String("ms_ops_library"))(&call, message, sizeof message) != 0) {
    throw std::runtime_error(message);
  }
}

int Run(int count, void** data, int* ranks, int64_t** shapes, const char** dtypes, void* extra) {
  auto* attrs = static_cast<PrimitiveAttrs*>(extra);
  const Running running;
  NamingTheOperator(attrs, [&] { Launch(count, data, ranks, shapes, dtypes, attrs); });
  return 0;
}

}  // namespace
}  // namespace ms_ops

// MindSpore ties the number of tensors to the symbol. It expects one result from an inference
// function, or a list of them if there are several outputs.
#define MS_OPS_ENTRY(Name, pick)                                                   \
  MS_OPS_EXPORT int Name(int count, void** data, int* ranks, int64_t** shapes,     \
                         const char** dtypes, void*, void* extra) {                \
    return ms_ops::Run(count, data, ranks, shapes, dtypes, extra);                 \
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
