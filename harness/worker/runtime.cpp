#include "harness/worker/runtime.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <memory>
#include <tuple>

#include "harness/run/launcher.hpp"
#include "model/errors.hpp"

namespace warpsift {

void Runtime::require(cudaError_t status) const {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  const std::string report = fmt::format("the CUDA runtime failed: {}", cudaGetErrorString(status));
  end_case_if_machine_fault(cuda_error(status), report, device);
  throw CannotRun(report);
}

void end_case_if_machine_fault(const CudaError* error, const std::string& report, Device& device) {
  if (error == nullptr) return;
  if (error->sticky()) device.mark_unusable();
  switch (error->cause) {
    case ErrorCause::memory:
      throw CaseEnded{{Outcome::not_runnable, {}, report}};
    case ErrorCause::setup:
      throw CannotRun("the target's build, the driver and the GPU do not go together: " + report);
    case ErrorCause::gpu_lost:
      throw CannotRun("the GPU was lost: " + report);
    case ErrorCause::kernel:
      break;
  }
}

std::optional<std::string> why_no_gpu() {
  // A driver without a GPU is unloaded again, so that the emulator's can take its name.
  std::unique_ptr<void, int (*)(void*)> driver(dlopen("libcuda.so.1", RTLD_NOW), dlclose);
  if (!driver) return "no NVIDIA driver is installed";
  const auto initialise = reinterpret_cast<decltype(&cuInit)>(dlsym(driver.get(), "cuInit"));
  const auto describe =
      reinterpret_cast<decltype(&cuGetErrorString)>(dlsym(driver.get(), "cuGetErrorString"));
  if (initialise == nullptr || describe == nullptr) return "no NVIDIA driver is installed";
  const CUresult status = initialise(0);
  if (status == CUDA_SUCCESS) {
    std::ignore = driver.release();
    return std::nullopt;
  }
  const char* text = nullptr;
  describe(status, &text);
  return text != nullptr ? text : "unknown error";
}

int count_gpus() {
  int count = 1;
  Library("libcuda.so.1").get<decltype(cuDeviceGetCount)>("cuDeviceGetCount")(&count);
  return count;
}

std::string gpu_name() {
  std::array<char, 256> name{};
  Library("libcuda.so.1").get<decltype(cuDeviceGetName)>("cuDeviceGetName")(name.data(), name.size() - 1, 0);
  return name.data();
}

}  // namespace warpsift
