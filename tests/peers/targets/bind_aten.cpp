#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

void launch_copy(const void* from, void* to, int64_t count, cudaStream_t stream);

TORCH_LIBRARY(mine, library) {
  library.def("copy(Tensor logits, Tensor! out) -> ()");
  library.impl("copy", c10::kCUDA, [](const at::Tensor& logits, at::Tensor& out) {
    const c10::cuda::OptionalCUDAGuard guard(logits.device());
    launch_copy(logits.data_ptr(), out.data_ptr(), logits.numel(), c10::cuda::getCurrentCUDAStream());
  });
}
