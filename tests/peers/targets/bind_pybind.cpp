#include <c10/cuda/CUDAStream.h>
#include <torch/csrc/utils/pybind.h>

void launch_copy(const void* from, void* to, int64_t count, cudaStream_t stream);

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("copy", [](const at::Tensor& logits, const at::Tensor& out) {
    launch_copy(logits.data_ptr(), out.data_ptr(), logits.numel(), c10::cuda::getCurrentCUDAStream());
  });
}
