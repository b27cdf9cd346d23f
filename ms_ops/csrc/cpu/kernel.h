// What a CPU kernel is given. Its shapes, types and attributes have been checked against the spec,
// but any axis may be empty, and outputs are not cleared. It reports bad data with `Fail`.
#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <type_traits>
#include <vector>

#include "cpu/half.h"
#include "cpu/parallel.h"
#include "launch.h"

namespace ms_ops {

[[noreturn]] void Fail(const char* format, ...) __attribute__((format(printf, 1, 2)));

enum class DType { kFloat32, kFloat16, kBFloat16, kFloat64, kInt32, kInt64, kOther };

struct Tensor {
  explicit Tensor(const MsOpsTensor& tensor);

  // A negative axis counts from the end.
  int64_t dim(int axis) const { return shape[axis < 0 ? axis + rank : axis]; }
  // The product of the sizes of axes [begin, end).
  int64_t size(int begin, int end) const {
    int64_t product = 1;
    for (int axis = begin; axis < end; ++axis) product *= shape[axis];
    return product;
  }
  int64_t size() const { return size(0, rank); }
  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
  // An element of an int32 or int64 tensor.
  int64_t integer(int64_t index) const {
    return dtype == DType::kInt32 ? as<int32_t>()[index] : as<int64_t>()[index];
  }

  void* data;
  const int64_t* shape;
  int rank;
  DType dtype;
  int item_bytes;
};

class Call {
 public:
  explicit Call(const MsOpsCall& call) : call_(call) {}
  Tensor Input(int index) const { return Tensor(call_.inputs[index]); }
  Tensor Output(int index) const { return Tensor(call_.outputs[index]); }
  int64_t Int(const char* name) const { return Attr(name).integer; }
  double Real(const char* name) const { return Attr(name).real; }
  std::vector<int64_t> IntList(const char* name) const { return List(name, &MsOpsAttr::integer); }
  std::vector<double> RealList(const char* name) const { return List(name, &MsOpsAttr::real); }

 private:
  const MsOpsAttr& Attr(const char* name) const;
  template <class T>
  std::vector<T> List(const char* name, T MsOpsAttr::*field) const {
    std::vector<T> items;
    for (const MsOpsAttr* attr = call_.attrs; attr < call_.attrs + call_.num_attrs; ++attr) {
      if (std::strcmp(attr->name, name) == 0) items.push_back(attr->*field);
    }
    return items;
  }

  const MsOpsCall& call_;
};

// Calls `body(T{})` with the tensor's storage type.
template <class Body>
void WithFloatType(const Tensor& tensor, const Body& body) {
  switch (tensor.dtype) {
    case DType::kFloat32:
      return body(float{});
    case DType::kFloat16:
      return body(Float16{});
    case DType::kBFloat16:
      return body(BFloat16{});
    case DType::kFloat64:
      return body(double{});
    default:
      Fail("expected a floating-point tensor");
  }
}

// Calls `body(Real{})` with the type that geometry is computed in: double if any of it is.
template <class Body>
void WithRealType(std::initializer_list<Tensor> geometry, const Body& body) {
  for (const Tensor& tensor : geometry) {
    if (tensor.dtype == DType::kFloat64) return body(double{});
  }
  body(float{});
}

// An array that is not cleared, unlike a std::vector.
template <class T>
std::unique_ptr<T[]> Scratch(int64_t count) {
  return std::unique_ptr<T[]>(new T[count]);
}

// A floating-point tensor's values as Real (float or double), copied only if they are not already.
template <class Real>
class Reals {
 public:
  explicit Reals(const Tensor& tensor);
  const Real* data() const { return data_; }
  Real operator[](int64_t index) const { return data_[index]; }

 private:
  std::unique_ptr<Real[]> converted_;
  const Real* data_;
};

// What an error calls a tensor of indices, and the things that they count.
struct IndexNames {
  const char* tensor = "indices";
  const char* items = "points";
};

// The values of an int32 or int64 tensor as int32. Fails on the first one outside [low, high).
class Indices {
 public:
  // A kernel that reads each index once saves a pass over them with `check_in_runs`. It must then
  // get them all, and only, through `Run`.
  Indices(const Tensor& tensor, int64_t low, int64_t high, bool check_in_runs = false,
          IndexNames names = {});
  Indices(const Tensor& tensor, int64_t count, IndexNames names)
      : Indices(tensor, 0, count, false, names) {}
  const int32_t* data() const { return data_; }
  int32_t operator[](int64_t index) const { return data_[index]; }
  const int32_t* Run(int64_t begin, int64_t count) const;

 private:
  Tensor tensor_;
  int64_t low_, high_;
  bool checked_;
  IndexNames names_;
  std::unique_ptr<int32_t[]> converted_;
  const int32_t* data_;
};

// Sets every byte of an output, on all threads: 0 for zeros, 0xff for integers of -1.
void FillBytes(const Tensor& tensor, int byte);

struct Registration {
  Registration(const char* name, void (*function)(const Call&));
  const char* name;
  void (*function)(const Call&);
  const Registration* next;
};

// Defines the kernel that a spec names: `MS_OPS_KERNEL(rotate) { ... call.Input(0) ... }`.
#define MS_OPS_KERNEL(name)                                                  \
  static void Run_##name(const ::ms_ops::Call& call);                        \
  static const ::ms_ops::Registration registered_##name(#name, &Run_##name); \
  static void Run_##name(const ::ms_ops::Call& call)

}  // namespace ms_ops
