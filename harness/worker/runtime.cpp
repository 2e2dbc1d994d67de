#include "harness/worker/runtime.hpp"

#include <cuda.h>
#include <fmt/format.h>

#include "harness/run/launcher.hpp"
#include "model/errors.hpp"

namespace warpsift {

void Runtime::require(cudaError_t status) const {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  if (status == cudaErrorMemoryAllocation) throw CaseEnded{{Outcome::not_runnable, {}, "out of GPU memory"}};
  throw CannotRun(fmt::format("the CUDA runtime failed: {}", cudaGetErrorString(status)));
}

std::string runtime_soname() { return fmt::format("libcudart.so.{}", CUDART_VERSION / 1000); }

std::optional<std::string> why_no_gpu() {
  try {
    const Library driver("libcuda.so.1");
    const CUresult status = driver.get<decltype(cuInit)>("cuInit")(0);
    if (status == CUDA_SUCCESS) return std::nullopt;
    const char* text = "unknown error";
    driver.get<decltype(cuGetErrorString)>("cuGetErrorString")(status, &text);
    return text != nullptr ? text : "unknown error";
  } catch (const CannotRun&) {
    return "no NVIDIA driver is installed";
  }
}

int count_gpus() {
  int count = 1;
  Library("libcuda.so.1").get<decltype(cuDeviceGetCount)>("cuDeviceGetCount")(&count);
  return count;
}

}  // namespace warpsift
