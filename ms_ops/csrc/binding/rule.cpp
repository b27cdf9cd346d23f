#include "binding/rule.h"

#include <unistd.h>

#include <algorithm>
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

Shape ShapeOf(const MsOpsTensor& tensor) { return Shape(tensor.shape, tensor.shape + tensor.rank); }

int64_t IntegerAt(const MsOpsTensor& tensor, int64_t index) {
  if (std::string(tensor.dtype) == "int32") return static_cast<const int32_t*>(tensor.data)[index];
  return static_cast<const int64_t*>(tensor.data)[index];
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

Rule::Rule(const std::string& inputs, const std::string& outputs, std::string picks_from)
    : inputs_(Parse(inputs)), outputs_(Parse(outputs)), picks_from_(std::move(picks_from)) {}

std::vector<Rule::Operand> Rule::Parse(const std::string& text) {
  std::vector<Operand> operands;
  for (const std::string& entry : Split(text, ';')) {
    const std::vector<std::string> words = Split(entry, ' ');
    Operand operand{words.at(0), "", {}};
    for (size_t i = 1; i < words.size(); ++i) {
      operand.sizes.push_back(ParseSize(words[i]));
      operand.text += (i > 1 ? ", " : "") + words[i];
    }
    operands.push_back(std::move(operand));
  }
  return operands;
}

Rule::Size Rule::ParseSize(const std::string& word) {
  const size_t plus = word.find('+'), caret = word.find('^'), slash = word.find('/');
  Size size;
  for (const std::string& factor : Split(word.substr(0, std::min(plus, caret)), '*')) {
    if (factor[0] < '0' || factor[0] > '9') {
      size.names.push_back(factor);
    } else if (__builtin_mul_overflow(size.scale, std::stoll(factor), &size.scale)) {
      throw std::invalid_argument("the size " + word + " is too large");
    }
  }
  if (plus != std::string::npos) size.offset = std::stoll(word.substr(plus + 1));
  if (caret != std::string::npos) size.multiple = std::stoll(word.substr(caret + 1));
  if (slash != std::string::npos) size.divisor = std::stoll(word.substr(slash + 1));
  return size;
}

int64_t Rule::Size::Value(const Values& values) const {
  // A product stops here, which is far past any axis and leaves room for the rest of the sum.
  constexpr int64_t kCeiling = INT64_MAX / 2;
  int64_t product = scale;
  for (const std::string& name : names) {
    const auto factor = values.find(name);
    if (factor == values.end()) return kUnknown;
    if (__builtin_mul_overflow(product, factor->second, &product)) product = kCeiling;
  }
  return (std::min(product, kCeiling) + offset + multiple - 1) / multiple * multiple / divisor;
}

Rule::Values Rule::NamedSizes(const std::vector<Shape>& inputs) const {
  Values values;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const std::vector<Size>& sizes = inputs_[i].sizes;
    for (size_t axis = 0; sizes.size() == inputs[i].size() && axis < sizes.size(); ++axis) {
      if (sizes[axis].IsBare() && inputs[i][axis] != kUnknown) {
        values.emplace(sizes[axis].names[0], inputs[i][axis]);
      }
    }
  }
  return values;
}

std::vector<Shape> Rule::Infer(const int* ranks, int64_t* const* shapes) const {
  std::vector<Shape> inputs;
  for (size_t i = 0; i < inputs_.size(); ++i) inputs.emplace_back(shapes[i], shapes[i] + ranks[i]);
  return Infer(inputs);
}

std::vector<Shape> Rule::Infer(const std::vector<Shape>& inputs) const {
  const Values values = NamedSizes(inputs);
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Operand& input = inputs_[i];
    const Shape& shape = inputs[i];
    bool matches = shape.size() == input.sizes.size();
    std::string settled;
    for (size_t axis = 0; matches && axis < shape.size(); ++axis) {
      const int64_t wanted = input.sizes[axis].Value(values);
      if (shape[axis] == kUnknown || wanted == kUnknown || wanted == shape[axis]) continue;
      matches = false;
      for (const std::string& name : input.sizes[axis].names) {
        settled +=
            (settled.empty() ? " with " : ", ") + name + " = " + std::to_string(values.at(name));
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
    for (const Size& size : output.sizes) shape.push_back(size.Value(values));
    CheckLimits(output.name, shape);
    inferred.push_back(std::move(shape));
  }
  const auto pool = values.find(picks_from_);
  if (pool != values.end() && pool->second == 0 &&
      std::all_of(inferred[0].begin(), inferred[0].end(), [](int64_t size) { return size > 0; })) {
    throw std::invalid_argument("cannot pick from zero points (" + picks_from_ + " is 0)");
  }
  return inferred;
}

std::vector<Shape> Rule::InputShapes(const std::vector<MsOpsTensor>& tensors) const {
  std::vector<Shape> shapes;
  for (size_t i = 0; i < inputs_.size(); ++i) shapes.push_back(ShapeOf(tensors[i]));
  return shapes;
}

size_t Rule::InputNamed(const std::string& name) const {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].name == name) return i;
  }
  throw std::logic_error("no input is named " + name);
}

void Rule::CheckShapes(const std::vector<MsOpsTensor>& tensors) const {
  if (tensors.size() != inputs_.size() + outputs_.size()) {
    throw std::logic_error("wrong number of tensors");
  }
  const std::vector<Shape> expected = Infer(InputShapes(tensors));
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Shape shape = ShapeOf(tensors[inputs_.size() + i]);
    if (shape != expected[i]) {
      throw std::logic_error(outputs_[i].name + " must have shape " + Text(expected[i]) + ", got " +
                             Text(shape));
    }
  }
}

void Rule::CheckTypes(const std::string& types, const std::vector<MsOpsTensor>& tensors) const {
  const std::vector<std::string> entries = Split(types, ';');
  if (entries.size() != tensors.size()) throw std::logic_error("wrong number of types");
  std::string measure = "float32";
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (std::string(tensors[i].dtype) == "float64") measure = "float64";
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    std::vector<std::string> allowed = Split(entries[i], ' ');
    if (entries[i] == "=measure") {
      allowed = {measure};
    } else if (entries[i][0] == '=') {
      allowed = {tensors[InputNamed(entries[i].substr(1))].dtype};
    }
    if (std::find(allowed.begin(), allowed.end(), tensors[i].dtype) != allowed.end()) continue;
    std::string choices;
    for (const std::string& type : allowed) choices += (choices.empty() ? "" : " or ") + type;
    const Operand& operand = i < inputs_.size() ? inputs_[i] : outputs_[i - inputs_.size()];
    throw std::invalid_argument(operand.name + " must be " + choices + ", got " + tensors[i].dtype);
  }
}

void Rule::CheckSums(const std::string& sums, const std::vector<MsOpsTensor>& tensors) const {
  for (const std::string& entry : Split(sums, ';')) {
    const std::vector<std::string> words = Split(entry, ' ');
    const std::string &name = words.at(0), &size = words.at(1);
    const MsOpsTensor& counts = tensors[InputNamed(name)];
    const int64_t wanted = NamedSizes(InputShapes(tensors)).at(size);
    int64_t length = 1, total = 0;
    for (int64_t axis = 0; axis < counts.rank; ++axis) length *= counts.shape[axis];
    for (int64_t i = 0; i < length; ++i) {
      const int64_t count = IntegerAt(counts, i);
      if (count < 0 || count > wanted) {
        throw std::invalid_argument(name + " holds " + std::to_string(count) +
                                    ", but a count is from 0 to " + size + " = " +
                                    std::to_string(wanted));
      }
      total += count;
    }
    if (total != wanted) {
      throw std::invalid_argument(name + " adds up to " + std::to_string(total) + ", but " + size +
                                  " is " + std::to_string(wanted));
    }
  }
}

}  // namespace ms_ops
