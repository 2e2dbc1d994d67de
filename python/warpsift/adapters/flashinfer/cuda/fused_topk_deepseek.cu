// FlashInfer's router. It is in no header, so this compiles the file that holds both the kernel and its
// binding, and calls the binding.

// FlashInfer demands sm_90a of all its TensorRT-LLM code, but this kernel uses nothing beyond sm_90.
#if defined(__CUDA_ARCH__) && !defined(__CUDA_ARCH_SPECIFIC__)
#define __CUDA_ARCH_SPECIFIC__ __CUDA_ARCH__
#endif

#include <fused_moe/noAuxTcKernels.cu>
#include <nv_internal/cpp/common/logger.cpp>
#include <nv_internal/cpp/common/stringUtils.cpp>
#include <nv_internal/cpp/common/tllmException.cpp>
#include <vector>

#include "options.hpp"

// This is outside the unnamed namespace, which nvcc confuses with FlashInfer's when it launches a kernel.
template <class T>
__global__ void widen(const T* narrow, float* wide, int64_t count) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) wide[i] = static_cast<float>(narrow[i]);
}

namespace {

/// A tensor argument as the binding takes it.
class Argument {
 public:
  explicit Argument(warpsift::plugin::Tensor tensor) : data_(tensor.data()) {
    for (int i = 0; i < tensor.rank(); ++i) {
      shape_.push_back(tensor.size(i));
      strides_.push_back(tensor.stride(i));
    }
  }

  /// The result is valid while this object lives. If `data` is given, it replaces the tensor's memory.
  DLTensor as(DLDataType dtype, DLDevice device, void* data = nullptr) {
    return {
        data != nullptr ? data : data_, device, int(shape_.size()), dtype, shape_.data(), strides_.data(), 0};
  }

 private:
  void* data_;
  std::vector<int64_t> shape_, strides_;
};

/// FlashInfer writes 16-bit weights for 16-bit logits. This converts them from the workspace to float32.
void widen_weights(const Call& call) {
  const auto weights = call["weights"];
  const int64_t count = weights.size(0) * weights.size(1);
  const auto launch = [&](const auto* narrow) {
    widen<<<(count + 127) / 128, 128, 0, call.stream()>>>(narrow, weights.data<float>(), count);
  };
  if (count > 0 && call["logits"].is_float16()) launch(call["workspace"].data<__half>());
  if (count > 0 && call["logits"].is_bfloat16()) launch(call["workspace"].data<__nv_bfloat16>());
}

}  // namespace

void fused_topk_deepseek(const Call& call, const Options& options) {
  const auto logits = call["logits"];
  const int64_t top_k = call["top_k"].scalar<int64_t>();
  const int64_t groups = call.find("groups") ? call["groups"].scalar<int64_t>() : 1;
  const int64_t kept_groups = call.find("groups") ? call["kept_groups"].scalar<int64_t>() : 1;
  const int64_t group_size = logits.size(1) / groups;
  // FlashInfer checks these in Python. routing.py has the same limits.
  if (groups * kept_groups < top_k || (groups > 1 && (group_size > 32 || group_size * kept_groups > 128))) {
    throw warpsift::plugin::Declined("its manual rules out this combination of experts, groups and top_k");
  }

  DLDevice device{kDLCUDA, 0};
  warpsift::plugin::require(cudaGetDevice(&device.device_id));
  TVMFFIEnvSetStream(device.device_type, device.device_id, call.stream(), nullptr);
  const DLDataType dtype = logits.is_float32() ? dl_float32 : logits.is_float16() ? dl_float16 : dl_bfloat16;
  Argument scores(logits), bias(call["bias"]), weights(call["weights"]), ids(call["expert_ids"]);
  const DLTensor tensors[]{
      scores.as(dtype, device), bias.as(dl_float32, device),
      weights.as(dtype, device, logits.is_float32() ? nullptr : call["workspace"].data()),
      ids.as(dl_int32, device)};
  try {
    flashinfer::trtllm_dsv3_fused_routing::NoAuxTc(&tensors[0], &tensors[1], groups, kept_groups, top_k,
                                                   call["scale"].scalar<double>(), &tensors[2], &tensors[3],
                                                   options.launch_with_pdl, {});
  } catch (const tvm::ffi::Error& error) {
    if (error.message().find("must be contiguous") == std::string::npos || logits.stride(0) == logits.size(1))
      throw;
    throw warpsift::plugin::Declined("this release refuses rows that are not contiguous");
  }
  widen_weights(call);
  warpsift::plugin::require(cudaGetLastError());
}

size_t fused_topk_deepseek_workspace(const Call& call) {
  return call["weights"].size(0) * call["weights"].size(1) * sizeof(__half);
}
