// One call of an operator as inference and tiling see it: shapes, types and attribute values.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "types.h"

namespace ms_ops {

using Shape = std::vector<int64_t>;
using Shapes = std::vector<Shape>;

// A size that matches any other. It is also how inference sees a size that is not known yet.
constexpr int64_t kAny = -1;

inline void Require(bool condition, const char* cause) {
  if (!condition) throw std::invalid_argument(cause);
}

// The product of the sizes from axis `begin` up to `end`.
inline int64_t Product(const Shape& shape, size_t begin = 0, size_t end = SIZE_MAX) {
  int64_t product = 1;
  for (size_t axis = begin; axis < end && axis < shape.size(); ++axis) product *= shape[axis];
  return product;
}

struct Call {
  struct Tensor {
    const char* name;
    Shape shape;
    int32_t type;
  };
  struct Value {
    const char* name;
    int64_t integer;
    float real;
  };

  const Shape& Input(size_t input) const { return inputs.at(input).shape; }
  int32_t Type(size_t input) const { return inputs.at(input).type; }
  int64_t ItemBytes(size_t input) const { return Type(input) & kItemBytesMask; }
  float Float(size_t attr) const { return attrs.at(attr).real; }

  // An input's shape, which must match `pattern`; what it leaves unknown comes from the pattern.
  Shape Input(size_t input, const Shape& pattern) const {
    Shape shape = Input(input);
    bool matches = shape.size() == pattern.size();
    for (size_t axis = 0; matches && axis < shape.size(); ++axis) {
      if (shape[axis] == kAny) shape[axis] = pattern[axis];
      matches = (pattern[axis] == kAny || pattern[axis] == shape[axis]) && shape[axis] <= INT32_MAX;
    }
    if (!matches) Refuse(inputs[input].name, " has a shape that does not fit the other arguments");
    return shape;
  }

  // An integer attribute, which must be from `low` to `high`.
  int64_t Int(size_t attr, int64_t low = 0, int64_t high = INT32_MAX) const {
    const Value& value = attrs.at(attr);
    if (value.integer < low || value.integer > high) Refuse(value.name, " is out of range");
    return value.integer;
  }

  std::vector<Tensor> inputs;
  std::vector<Value> attrs;

 private:
  static void Refuse(const char* name, const char* fault) {
    throw std::invalid_argument(std::string(name) + fault);
  }
};

}  // namespace ms_ops
