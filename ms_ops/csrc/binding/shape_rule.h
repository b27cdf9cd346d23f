// Evaluates a spec's symbolic shapes (see schema.py), for graphs whose sizes Python never sees.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ms_ops {

using Shape = std::vector<int64_t>;

class ShapeRule {
 public:
  // `inputs` and `outputs` read like "features B C N;indices B M K".
  ShapeRule(const std::string& inputs, const std::string& outputs, std::string picks_from);

  size_t num_inputs() const { return inputs_.size(); }

  // The output shapes, with -1 for sizes not yet known. Throws where the inputs break the rule.
  std::vector<Shape> Infer(const int* ranks, int64_t* const* shapes) const;

 private:
  // `name + offset`, rounded up to `multiple`, over `divisor`.
  struct Size {
    std::string name;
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

  std::vector<Operand> inputs_;
  std::vector<Operand> outputs_;
  std::string picks_from_;
};

// The non-empty pieces of `text` between separators.
std::vector<std::string> Split(const std::string& text, char separator);

}  // namespace ms_ops
