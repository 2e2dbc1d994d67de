// A C++17 view of one call through the target ABI.
#pragma once

#include <cuda_runtime_api.h>
#include <warpsift/target.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace warpsift::plugin {

/// A launcher throws this for an input that exceeds a limit on several sizes together, which a contract
/// cannot express.
struct Declined : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Thrown by a launcher when the machine, not the kernel, is at fault.
struct Unavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Throws unless a CUDA call succeeded. Any exception but the two above is an `error` finding, unless its
/// message reports a fault of the machine, such as a driver that is too old.
inline void require(cudaError_t status) {
  if (status == cudaErrorMemoryAllocation) throw Unavailable(cudaGetErrorString(status));
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

/// A tensor argument. If the call lacks the argument, this converts to false and its data is null.
class Tensor {
 public:
  explicit Tensor(const DLTensor* tensor = nullptr) : tensor_(tensor) {}
  explicit operator bool() const { return tensor_ != nullptr; }

  template <class T = void>
  T* data() const {
    return tensor_ != nullptr ? static_cast<T*>(tensor_->data) : nullptr;
  }
  int rank() const { return tensor_->ndim; }
  int64_t size(int dimension) const { return tensor_->shape[dimension]; }
  /// In elements.
  int64_t stride(int dimension) const { return tensor_->strides[dimension]; }
  int element_bytes() const { return tensor_->dtype.bits / 8; }

  bool is_float32() const { return is(kDLFloat, 32); }
  bool is_float16() const { return is(kDLFloat, 16); }
  bool is_bfloat16() const { return is(kDLBfloat, 16); }
  // DLPack names these two codes only from version 1.1 on.
  bool is_float8_e4m3fn() const { return is(10, 8); }
  bool is_float8_e5m2() const { return is(12, 8); }
  bool is_int64() const { return is(kDLInt, 64); }

  /// The value of a scalar argument.
  template <class T>
  T scalar() const {
    return is_int64() ? static_cast<T>(*data<int64_t>()) : static_cast<T>(*data<double>());
  }

 private:
  bool is(int code, int bits) const { return tensor_->dtype.code == code && tensor_->dtype.bits == bits; }

  const DLTensor* tensor_;
};

/// The verb, arguments and stream of a call.
class Call {
 public:
  explicit Call(const warpsift_call& call) : call_(call) {}

  std::string_view verb() const { return call_.verb; }
  cudaStream_t stream() const { return static_cast<cudaStream_t>(call_.stream); }

  /// An argument that may be absent.
  Tensor find(std::string_view name) const {
    for (size_t i = 0; i < call_.argument_count; ++i) {
      if (name == call_.arguments[i].name) return Tensor(&call_.arguments[i].tensor);
    }
    return Tensor();
  }

  /// An argument that must be there.
  Tensor operator[](std::string_view name) const {
    if (const Tensor tensor = find(name)) return tensor;
    throw Unavailable("the call has no argument \"" + std::string(name) +
                      "\"; an optional one must be listed under \"arguments\" in the contract");
  }

 private:
  const warpsift_call& call_;
};

}  // namespace warpsift::plugin
