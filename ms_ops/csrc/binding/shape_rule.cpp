#include "binding/shape_rule.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <stdexcept>

namespace ms_ops {
namespace {

constexpr int64_t kUnknown = -1;
constexpr int64_t kMaxAxis = INT32_MAX;

std::string Text(const Shape& shape) {
  std::string text;
  for (int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "(" + text + ")";
}

void CheckLimits(const std::string& name, const Shape& shape) {
  static const double memory_bytes = double(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGE_SIZE);
  double elements = 1;
  for (int64_t size : shape) {
    if (size > kMaxAxis) {
      throw std::invalid_argument(name + " has shape " + Text(shape) + ", but an axis is at most " +
                                  std::to_string(kMaxAxis));
    }
    elements *= size == kUnknown ? 1 : size;
  }
  if (elements > memory_bytes) {
    throw std::invalid_argument(name + " of shape " + Text(shape) + " cannot fit in memory");
  }
}

}  // namespace

std::vector<std::string> Split(const std::string& text, char separator) {
  std::vector<std::string> pieces;
  for (size_t begin = 0; begin < text.size();) {
    const size_t end = std::min(text.find(separator, begin), text.size());
    if (end > begin) pieces.push_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return pieces;
}

ShapeRule::ShapeRule(const std::string& inputs, const std::string& outputs, std::string picks_from)
    : inputs_(Parse(inputs)), outputs_(Parse(outputs)), picks_from_(std::move(picks_from)) {}

std::vector<ShapeRule::Operand> ShapeRule::Parse(const std::string& text) {
  std::vector<Operand> operands;
  for (const std::string& entry : Split(text, ';')) {
    const std::vector<std::string> words = Split(entry, ' ');
    Operand operand{words.at(0), "", {}};
    for (size_t i = 1; i < words.size(); ++i) {
      const std::string& word = words[i];
      const size_t plus = word.find('+'), caret = word.find('^'), slash = word.find('/');
      Size size;
      if (word[0] >= '0' && word[0] <= '9') {
        size.offset = std::stoll(word);
      } else {
        size.name = word.substr(0, std::min(plus, caret));
      }
      if (plus != std::string::npos) size.offset = std::stoll(word.substr(plus + 1));
      if (caret != std::string::npos) size.multiple = std::stoll(word.substr(caret + 1));
      if (slash != std::string::npos) size.divisor = std::stoll(word.substr(slash + 1));
      operand.sizes.push_back(size);
      operand.text += (i > 1 ? ", " : "") + word;
    }
    operands.push_back(std::move(operand));
  }
  return operands;
}

std::vector<Shape> ShapeRule::Infer(const int* ranks, int64_t* const* shapes) const {
  std::map<std::string, int64_t> known{{"", 0}};
  const auto value = [&](const Size& size) {
    const auto base = known.find(size.name);
    if (base == known.end()) return kUnknown;
    return (base->second + size.offset + size.multiple - 1) / size.multiple * size.multiple /
           size.divisor;
  };

  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Operand& input = inputs_[i];
    const Shape shape(shapes[i], shapes[i] + ranks[i]);
    bool matches = shape.size() == input.sizes.size();
    std::string settled;
    for (size_t axis = 0; matches && axis < shape.size(); ++axis) {
      const Size& size = input.sizes[axis];
      if (shape[axis] == kUnknown) continue;
      if (value(size) == kUnknown) {
        if (size.offset == 0 && size.multiple == 1) known[size.name] = shape[axis];
      } else if (value(size) != shape[axis]) {
        matches = false;
        if (!size.name.empty()) {
          settled = " with " + size.name + " = " + std::to_string(known[size.name]);
        }
      }
    }
    if (!matches) {
      throw std::invalid_argument(input.name + " must have shape (" + input.text + ")" + settled +
                                  ", got " + Text(shape));
    }
    CheckLimits(input.name, shape);
  }

  std::vector<Shape> inferred;
  for (const Operand& output : outputs_) {
    Shape shape;
    for (const Size& size : output.sizes) shape.push_back(value(size));
    CheckLimits(output.name, shape);
    inferred.push_back(std::move(shape));
  }
  if (!picks_from_.empty() && value({picks_from_}) == 0 &&
      std::all_of(inferred[0].begin(), inferred[0].end(), [](int64_t size) { return size > 0; })) {
    throw std::invalid_argument("cannot pick from zero points (" + picks_from_ + " is 0)");
  }
  return inferred;
}

}  // namespace ms_ops
