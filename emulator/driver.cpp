// A stand-in for the CUDA driver, which a Python worker loads beside the stand-in runtime. It answers the few
// questions that frameworks put to the driver. A library that links the CUDA runtime statically, or launches
// through the driver, also ends up here, and is refused: its launches would otherwise fail in silence.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <cstring>

#include "emulator/control.h"

#pragma GCC visibility push(default)
extern "C" {

/// Handles every driver function that is not defined below. See stubs.c.in.
[[gnu::visibility("hidden")]] int warpsift_lacks_call(const char* name, const void* caller) {
  Dl_info library{.dli_fname = "a library"};
  dladdr(caller, &library);
  // On a machine with a GPU, libraries ask NVML about it. NVML launches nothing.
  if (std::strstr(library.dli_fname, "libnvidia-ml.") != nullptr) return CUDA_ERROR_NOT_SUPPORTED;
  warpsift_emulator_note_escape(
      fmt::format("{} calls the CUDA driver ({}), so its kernels do not reach the emulator. If it links the "
                  "CUDA runtime statically, link it with nvcc -cudart shared. Otherwise run it on a GPU.",
                  library.dli_fname, name)
          .c_str());
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuInit(unsigned /*flags*/) { return CUDA_SUCCESS; }

CUresult cuDriverGetVersion(int* version) { return static_cast<CUresult>(cudaDriverGetVersion(version)); }

CUresult cuDevicePrimaryCtxGetState(CUdevice /*device*/, unsigned* flags, int* active) {
  *flags = 0;
  *active = 1;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult /*error*/, const char** text) {
  *text = "the emulator has no CUDA driver";
  return CUDA_SUCCESS;
}

}  // extern "C"
#pragma GCC visibility pop
