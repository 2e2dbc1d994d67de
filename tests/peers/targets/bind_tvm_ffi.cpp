#include <cuda_runtime.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/function.h>

void launch_copy(const void* from, void* to, int64_t count, cudaStream_t stream);

namespace {

void copy(tvm::ffi::TensorView logits, tvm::ffi::TensorView out) {
  const auto stream = static_cast<cudaStream_t>(TVMFFIEnvGetStream(kDLCUDA, logits.device().device_id));
  launch_copy(logits.data_ptr(), out.data_ptr(), logits.numel(), stream);
}

}  // namespace

TVM_FFI_DLL_EXPORT_TYPED_FUNC(copy, copy);
