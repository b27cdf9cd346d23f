// A spec's signature, read from its text (sizes.py, backends/aot.py). It infers the outputs in
// graphs whose sizes Python never sees, and decides whether a kernel may be given some buffers.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "launch.h"

namespace ms_ops {

using Shape = std::vector<int64_t>;

class Rule {
 public:
  // `inputs` and `outputs` read like "features B C N;indices B M K".
  Rule(const std::string& inputs, const std::string& outputs, std::string picks_from);

  size_t num_inputs() const { return inputs_.size(); }

  // The output shapes, with -1 for sizes not yet known. Throws where the inputs break the rule.
  std::vector<Shape> Infer(const int* ranks, int64_t* const* shapes) const;

  // Each of these takes the inputs and then the outputs, and throws at the first that is wrong.
  // They are called in this order.
  void CheckShapes(const std::vector<MsOpsTensor>& tensors) const;
  // `types` has an entry for each tensor, as in "float32 float16;int32;=features": the types that
  // it may have, or the input whose type it shares. "=measure" is float64 if any input is, else
  // float32.
  void CheckTypes(const std::string& types, const std::vector<MsOpsTensor>& tensors) const;
  // `sums` reads like "counts N": that input's values are not negative, and add up to that size.
  void CheckSums(const std::string& sums, const std::vector<MsOpsTensor>& tensors) const;

 private:
  using Values = std::map<std::string, int64_t>;

  // `scale` times the names' values, plus `offset`, rounded up to `multiple`, over `divisor`.
  struct Size {
    bool IsBare() const { return names.size() == 1 && scale == 1 && offset == 0 && multiple == 1; }
    int64_t Value(const Values& values) const;

    std::vector<std::string> names;
    int64_t scale = 1;
    int64_t offset = 0;
    int64_t multiple = 1;
    int64_t divisor = 1;
  };
  struct Operand {
    std::string name;
    std::string text;
    std::vector<Size> sizes;
  };

  static std::vector<Operand> Parse(const std::string& text);
  static Size ParseSize(const std::string& word);
  std::vector<Shape> InputShapes(const std::vector<MsOpsTensor>& tensors) const;
  Values NamedSizes(const std::vector<Shape>& inputs) const;
  std::vector<Shape> Infer(const std::vector<Shape>& inputs) const;
  size_t InputNamed(const std::string& name) const;

  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
  std::string picks_from_;
};

// The non-empty pieces of `text` between separators.
std::vector<std::string> Split(const std::string& text, char separator);

}  // namespace ms_ops
