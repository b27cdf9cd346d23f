// Reads a call from the framework, finds the form of its op type that it fits, and so infers the
// outputs' shapes. In a dynamic-shape graph nothing else stands between bad sizes and a kernel.
#pragma once

#include <cctype>

#include "arguments.h"
#include "op_type.h"
#include "split.h"

namespace ms_ops {

template <typename T>
T& Present(T* pointer) {
  if (!pointer) throw std::invalid_argument("a tensor, an attribute or the platform is missing");
  return *pointer;
}

inline Shape ToShape(const gert::Shape& shape) {
  Shape sizes(shape.GetDimNum());
  for (size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = shape.GetDim(axis);
  return sizes;
}

inline Shape ToShape(const gert::StorageShape& shape) { return ToShape(shape.GetStorageShape()); }

struct ElementType {
  ge::DataType type;
  const char* name;
  int32_t code;
};

inline ElementType ElementTypeOf(ge::DataType type) {
  static const ElementType known[] = {
      {ge::DT_FLOAT, "float32", kFloat32},
      {ge::DT_FLOAT16, "float16", kFloat16},
      {ge::DT_BF16, "bfloat16", kBfloat16},
      {ge::DT_INT16, "int16", kInt16},
      {ge::DT_INT32, "int32", kInt32},
      {ge::DT_INT64, "int64", kInt64},
      {ge::DT_BOOL, "bool", 1},
      {ge::DT_INT8, "int8", 1},
      {ge::DT_UINT8, "uint8", 1},
      {ge::DT_UINT16, "uint16", 2},
      {ge::DT_UINT32, "uint32", 4},
      {ge::DT_UINT64, "uint64", 8},
      {ge::DT_COMPLEX64, "complex64", 8},
  };
  for (const ElementType& each : known) {
    if (each.type == type) return each;
  }
  throw std::invalid_argument("an input has a type that no kernel takes");
}

class CheckedArguments : public Arguments {
 public:
  // Throws unless the call fits a form.
  template <typename Context>
  CheckedArguments(const OpType& op, Context* context) : op_(op) {
    for (size_t i = 0; i < op.inputs.size(); ++i) {
      const std::string name = op.inputs[i].name;
      const ElementType type = ElementTypeOf(Present(context->GetInputDesc(i)).GetDataType());
      SetShape(name, ToShape(Present(context->GetInputShape(i))));
      types_[name] = type.code;
      settings_[name] = type.name;
    }
    for (size_t i = 0; i < op.attrs.size(); ++i) ReadAttribute(Present(context->GetAttrs()), i);

    std::string fault;
    for (const Form& form : op.forms) {
      if (!Holds(form.when)) continue;
      const Words rules = Split(form.inputs, ',');
      if (!HasRanks(rules)) continue;
      fault = BindSizes(rules);
      if (!fault.empty()) continue;
      InferOutputs(form);
      return;
    }
    throw std::invalid_argument(
        fault.empty() ? "no form of the operator has these ranks, types and attributes" : fault);
  }

 private:
  using Words = std::vector<std::string>;

  // Keeps empty parts, since a tensor without axes has an empty shape.
  static Words Split(const std::string& text, char separator) {
    Words parts(1);
    for (char letter : text) {
      if (letter == separator) {
        parts.emplace_back();
      } else {
        parts.back() += letter;
      }
    }
    return parts;
  }

  static Words WordsOf(const std::string& text) {
    Words words = Split(text, ' ');
    words.erase(std::remove(words.begin(), words.end(), ""), words.end());
    return words;
  }

  template <typename T>
  static std::vector<T> Items(const gert::TypedContinuousVector<T>& list) {
    return std::vector<T>(list.GetData(), list.GetData() + list.GetSize());
  }

  void ReadAttribute(const gert::RuntimeAttrs& attrs, size_t i) {
    const std::string name = op_.attrs[i].name;
    switch (op_.attrs[i].kind) {
      case Kind::kInt:
        ints_[name].push_back(Present(attrs.GetInt(i)));
        settings_[name] = std::to_string(ints_[name][0]);
        break;
      case Kind::kFloat:
        floats_[name].push_back(Present(attrs.GetFloat(i)));
        break;
      case Kind::kListInt:
        ints_[name] = Items(Present(attrs.GetListInt(i)));
        break;
      case Kind::kListFloat:
        floats_[name] = Items(Present(attrs.GetListFloat(i)));
        break;
    }
  }

  void SetShape(const std::string& tensor, const Shape& shape) {
    for (int64_t size : shape) {
      if (size > INT32_MAX) throw std::invalid_argument(tensor + " has an axis past 2^31 - 1");
    }
    shapes_[tensor] = shape;
  }

  bool Holds(const char* conditions) const {
    for (const std::string& condition : WordsOf(conditions)) {
      const Words sides = Split(condition, '=');
      const Words allowed = Split(sides[1], '|');
      if (!std::count(allowed.begin(), allowed.end(), settings_.at(sides[0]))) return false;
    }
    return true;
  }

  bool HasRanks(const Words& rules) const {
    for (size_t i = 0; i < rules.size(); ++i) {
      if (WordsOf(rules[i]).size() != ShapeOf(op_.inputs[i].name).size()) return false;
    }
    return true;
  }

  // Gives each name the first size where it stands alone. Returns what then disagrees, or "".
  std::string BindSizes(const Words& rules) {
    sizes_.clear();
    for (size_t i = 0; i < rules.size(); ++i) {
      const Shape& shape = ShapeOf(op_.inputs[i].name);
      const Words words = WordsOf(rules[i]);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        const std::string& word = words[axis];
        const bool is_name = std::isupper(word[0]) && word.find_first_of("*+^") == word.npos;
        if (is_name && shape[axis] != kUnknown) sizes_.emplace(word, shape[axis]);
      }
    }
    for (size_t i = 0; i < rules.size(); ++i) {
      const Shape& shape = ShapeOf(op_.inputs[i].name);
      const Words words = WordsOf(rules[i]);
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        const int64_t wanted = Evaluate(words[axis]);
        if (wanted == kUnknown || shape[axis] == kUnknown || shape[axis] == wanted) continue;
        return "axis " + std::to_string(axis) + " of " + op_.inputs[i].name + " must be " +
               words[axis] + " = " + std::to_string(wanted) + ", got " +
               std::to_string(shape[axis]);
      }
    }
    return "";
  }

  void InferOutputs(const Form& form) {
    const Words rules = Split(form.outputs, ',');
    for (size_t i = 0; i < rules.size(); ++i) {
      Shape shape;
      for (const std::string& word : WordsOf(rules[i])) shape.push_back(Evaluate(word));
      SetShape(op_.outputs[i].name, shape);
    }
    const Shape& picks = ShapeOf(op_.outputs[0].name);
    Require(SizeOr(form.picks_from, kUnknown) != 0 ||
                *std::min_element(picks.begin(), picks.end()) <= 0,
            "there are no points to pick from");
  }

  // A size is factor*factor...+offset^multiple/divisor, and all but one factor may be left out.
  int64_t Evaluate(const std::string& size) const {
    // A product stops here, far past any axis, rather than overflow.
    constexpr int64_t kHuge = INT64_MAX / 2;
    int64_t product = 1;
    for (const std::string& word : Split(size.substr(0, size.find_first_of("+^")), '*')) {
      const int64_t factor = Factor(word);
      if (factor == kUnknown) return kUnknown;
      product = factor > 0 && product > kHuge / factor ? kHuge : product * factor;
    }
    const auto after = [&size](char mark, int64_t otherwise) -> int64_t {
      const size_t place = size.find(mark);
      return place == size.npos ? otherwise : std::stoll(size.substr(place + 1));
    };
    return RoundUp(product + after('+', 0), after('^', 1)) / after('/', 1);
  }

  int64_t Factor(const std::string& word) const {
    if (std::isdigit(word[0])) return std::stoll(word);
    return std::isupper(word[0]) ? SizeOr(word, kUnknown) : Int(word);
  }

  const OpType& op_;
  // Each input's type and each integer attribute's value, as a form's conditions spell them.
  std::map<std::string, std::string> settings_;
};

}  // namespace ms_ops
