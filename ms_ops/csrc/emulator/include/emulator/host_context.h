// What host code sees while it infers and tiles: shapes, types, attributes and the chip. C++11.
// The runtime fills and reads the members that end in an underscore.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <initializer_list>

namespace ms_ops {
namespace emu {
constexpr size_t kMaxTensors = 32;
constexpr size_t kMaxAttrs = 32;
constexpr size_t kMaxColumns = 256;
constexpr size_t kMaxRank = 25;
}  // namespace emu
}  // namespace ms_ops

namespace ge {

using graphStatus = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0;
constexpr graphStatus GRAPH_FAILED = 0xFFFFFFFF;
constexpr graphStatus GRAPH_PARAM_INVALID = 50331649;

enum DataType {
  DT_FLOAT = 0,
  DT_FLOAT16 = 1,
  DT_INT8 = 2,
  DT_INT32 = 3,
  DT_UINT8 = 4,
  DT_INT16 = 6,
  DT_UINT16 = 7,
  DT_UINT32 = 8,
  DT_INT64 = 9,
  DT_UINT64 = 10,
  DT_DOUBLE = 11,
  DT_BOOL = 12,
  DT_COMPLEX64 = 16,
  DT_BF16 = 27,
  DT_UNDEFINED = 28
};
enum Format { FORMAT_NCHW = 0, FORMAT_NHWC = 1, FORMAT_ND = 2 };

inline int GetSizeByDataType(DataType type) {
  switch (type) {
    case DT_INT8:
    case DT_UINT8:
    case DT_BOOL:
      return 1;
    case DT_FLOAT16:
    case DT_BF16:
    case DT_INT16:
    case DT_UINT16:
      return 2;
    case DT_FLOAT:
    case DT_INT32:
    case DT_UINT32:
      return 4;
    case DT_INT64:
    case DT_UINT64:
    case DT_DOUBLE:
    case DT_COMPLEX64:
      return 8;
    default:
      return -1;
  }
}

}  // namespace ge

namespace platform_ascendc {
enum class SocVersion { ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, RESERVED_VERSION = 99999 };
}

namespace fe {
struct PlatFormInfos {
  platform_ascendc::SocVersion version_;
  uint32_t vector_cores_, cube_cores_, system_workspace_bytes_;
  uint64_t ub_bytes_;
};
}  // namespace fe

namespace gert {

class Shape {
 public:
  static constexpr size_t kMaxDimNum = ms_ops::emu::kMaxRank;
  static constexpr int64_t kInvalidDimValue = INT64_MIN;

  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) {
    for (int64_t dim : dims) AppendDim(dim);
  }
  size_t GetDimNum() const { return rank_; }
  void SetDimNum(size_t rank) { rank_ = rank < kMaxDimNum ? rank : +kMaxDimNum; }
  bool IsScalar() const { return rank_ == 0; }
  int64_t GetDim(size_t axis) const { return axis < kMaxDimNum ? dims_[axis] : +kInvalidDimValue; }
  void SetDim(size_t axis, int64_t dim) {
    if (axis >= kMaxDimNum) return;
    dims_[axis] = dim;
    if (axis >= rank_) rank_ = axis + 1;
  }
  Shape& AppendDim(int64_t dim) {
    SetDim(rank_, dim);
    return *this;
  }
  const int64_t& operator[](size_t axis) const { return dims_[axis]; }
  int64_t& operator[](size_t axis) { return dims_[axis]; }
  int64_t GetShapeSize() const {
    int64_t size = 1;
    for (size_t axis = 0; axis < rank_; ++axis) {
      if (__builtin_mul_overflow(size, dims_[axis], &size)) return kInvalidDimValue;
    }
    return size;
  }
  bool operator==(const Shape& other) const {
    return rank_ == other.rank_ && !__builtin_memcmp(dims_, other.dims_, rank_ * sizeof(int64_t));
  }
  bool operator!=(const Shape& other) const { return !(*this == other); }

 private:
  size_t rank_ = 0;
  int64_t dims_[kMaxDimNum] = {};
};

struct StorageShape {
  const Shape& GetStorageShape() const { return shape_; }
  const Shape& GetOriginShape() const { return shape_; }
  Shape shape_;
};

struct CompileTimeTensorDesc {
  ge::DataType GetDataType() const { return type_; }
  ge::Format GetStorageFormat() const { return ge::FORMAT_ND; }
  ge::DataType type_ = ge::DT_UNDEFINED;
};

// Host code sees a tensor's shape and type, never its values.
struct Tensor : StorageShape, CompileTimeTensorDesc {
  int64_t GetShapeSize() const { return shape_.GetShapeSize(); }
};

// The value of a list attribute.
class ContinuousVector {
 public:
  size_t GetSize() const { return size_; }
  const void* GetData() const { return items_; }

  const void* items_;
  size_t size_;
};

template <typename T>
class TypedContinuousVector : public ContinuousVector {
 public:
  const T* GetData() const { return static_cast<const T*>(items_); }
};

struct RuntimeAttrs {
  size_t GetAttrNum() const { return count_; }
  template <typename T>
  const T* GetAttrPointer(size_t index) const {
    return index < count_ ? reinterpret_cast<const T*>(&values_[index]) : nullptr;
  }
  const int64_t* GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
  const float* GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
  const bool* GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
  const TypedContinuousVector<int64_t>* GetListInt(size_t index) const {
    return GetAttrPointer<TypedContinuousVector<int64_t>>(index);
  }
  const TypedContinuousVector<float>* GetListFloat(size_t index) const {
    return GetAttrPointer<TypedContinuousVector<float>>(index);
  }

  union Value {
    int64_t integer;
    float real;
    bool flag;
    ContinuousVector list;
  };
  Value values_[ms_ops::emu::kMaxAttrs] = {};
  size_t count_ = 0;
};

struct TilingData {
  void* GetData() { return bytes_; }
  size_t GetCapacity() const { return capacity_; }
  size_t GetDataSize() const { return size_; }
  void SetDataSize(size_t size) { size_ = size; }

  unsigned char* bytes_ = nullptr;
  size_t capacity_ = 0, size_ = 0;
};

// One operator call. The three contexts are views of it.
struct Node {
  Tensor* Input(size_t index) { return index < input_count ? &inputs[index] : nullptr; }
  Tensor* Output(size_t index) { return index < output_count ? &outputs[index] : nullptr; }

  const char* type = nullptr;
  Tensor inputs[ms_ops::emu::kMaxTensors], outputs[ms_ops::emu::kMaxTensors];
  size_t input_count = 0, output_count = 0;
  RuntimeAttrs attrs;
};

class ExtendedKernelContext {
 public:
  explicit ExtendedKernelContext(Node* node) : node_(node) {}
  const char* GetNodeName() const { return node_->type; }
  const char* GetNodeType() const { return node_->type; }
  const RuntimeAttrs* GetAttrs() const { return &node_->attrs; }
  size_t GetComputeNodeInputNum() const { return node_->input_count; }
  size_t GetComputeNodeOutputNum() const { return node_->output_count; }
  const CompileTimeTensorDesc* GetInputDesc(size_t index) const { return node_->Input(index); }
  const CompileTimeTensorDesc* GetOutputDesc(size_t index) const { return node_->Output(index); }

 protected:
  Node* node_;
};

class InferShapeContext : public ExtendedKernelContext {
 public:
  using ExtendedKernelContext::ExtendedKernelContext;
  const Shape* GetInputShape(size_t index) const { return ShapeOf(node_->Input(index)); }
  Shape* GetOutputShape(size_t index) { return ShapeOf(node_->Output(index)); }

 private:
  static Shape* ShapeOf(Tensor* tensor) { return tensor ? &tensor->shape_ : nullptr; }
};

class InferDataTypeContext : public ExtendedKernelContext {
 public:
  using ExtendedKernelContext::ExtendedKernelContext;
  ge::DataType GetInputDataType(size_t index) const {
    return node_->Input(index) ? node_->Input(index)->type_ : ge::DT_UNDEFINED;
  }
  ge::graphStatus SetOutputDataType(size_t index, ge::DataType type) {
    if (!node_->Output(index)) return ge::GRAPH_FAILED;
    node_->Output(index)->type_ = type;
    return ge::GRAPH_SUCCESS;
  }
};

class TilingContext : public ExtendedKernelContext {
 public:
  using ExtendedKernelContext::ExtendedKernelContext;
  const StorageShape* GetInputShape(size_t index) const { return node_->Input(index); }
  const StorageShape* GetOutputShape(size_t index) const { return node_->Output(index); }
  const Tensor* GetInputTensor(size_t index) const { return node_->Input(index); }
  fe::PlatFormInfos* GetPlatformInfo() const { return &platform_; }

  // Wider than on the device, so that a count that would wrap is caught.
  ge::graphStatus SetBlockDim(int64_t block_dim) {
    block_dim_ = block_dim;
    return ge::GRAPH_SUCCESS;
  }
  uint32_t GetBlockDim() const { return static_cast<uint32_t>(block_dim_); }
  ge::graphStatus SetTilingKey(uint64_t key) {
    key_ = key;
    return ge::GRAPH_SUCCESS;
  }
  uint64_t GetTilingKey() const { return key_; }
  ge::graphStatus SetNeedAtomic(bool needed) {
    need_atomic_ = needed;
    return ge::GRAPH_SUCCESS;
  }
  size_t* GetWorkspaceSizes(size_t count) { return count == 1 ? &workspace_bytes_ : nullptr; }
  TilingData* GetRawTilingData() { return &data_; }

  mutable fe::PlatFormInfos platform_ = {};
  int64_t block_dim_ = 0;
  uint64_t key_ = 0;
  bool need_atomic_ = false;
  size_t workspace_bytes_ = 0;
  TilingData data_;
};

}  // namespace gert
