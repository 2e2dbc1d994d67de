#pragma once

#include <cuda_runtime_api.h>

#include <optional>
#include <string>

#include "harness/shared/cuda_errors.hpp"
#include "harness/worker/device.hpp"
#include "harness/worker/library.hpp"

namespace warpsift {

/// The CUDA runtime's functions that the harness calls, from the real library or from the emulator's
/// stand-in. The real one may be of CUDA 12 or 13, so each function here must be the same in both.
struct Runtime {
  Library library;
  Device& device;

#define WARPSIFT_QUOTE(name) #name
#define WARPSIFT_IMPORT(name) decltype(&::name) name = library.get<decltype(::name)>(WARPSIFT_QUOTE(name))
  WARPSIFT_IMPORT(cudaSetDevice);
  WARPSIFT_IMPORT(cudaDeviceGetAttribute);
  WARPSIFT_IMPORT(cudaDriverGetVersion);
  WARPSIFT_IMPORT(cudaMalloc);
  WARPSIFT_IMPORT(cudaFree);
  WARPSIFT_IMPORT(cudaHostRegister);
  WARPSIFT_IMPORT(cudaHostUnregister);
  WARPSIFT_IMPORT(cudaHostGetDevicePointer);
  WARPSIFT_IMPORT(cudaMemcpyAsync);
  WARPSIFT_IMPORT(cudaMemsetAsync);
  WARPSIFT_IMPORT(cudaStreamCreateWithFlags);
  WARPSIFT_IMPORT(cudaStreamDestroy);
  WARPSIFT_IMPORT(cudaStreamSynchronize);
  WARPSIFT_IMPORT(cudaStreamBeginCapture);
  WARPSIFT_IMPORT(cudaStreamEndCapture);
  WARPSIFT_IMPORT(cudaGraphInstantiateWithFlags);
  WARPSIFT_IMPORT(cudaGraphLaunch);
  WARPSIFT_IMPORT(cudaGraphDestroy);
  WARPSIFT_IMPORT(cudaGraphExecDestroy);
  WARPSIFT_IMPORT(cudaGetLastError);
  WARPSIFT_IMPORT(cudaGetErrorString);
#undef WARPSIFT_IMPORT
#undef WARPSIFT_QUOTE

  /// For the harness's own calls. It throws as `end_case_if_machine_fault` does, and CannotRun for any other
  /// error.
  void require(cudaError_t status) const;
};

/// Marks the device as unusable if the error is sticky. If the machine is at fault, it then throws with
/// `report`: CaseEnded for a lack of memory, and otherwise CannotRun. `error` may be null.
void end_case_if_machine_fault(const CudaError* error, const std::string& report, Device& device);

/// Why no GPU can be used, if none can. Asks the driver, so that either runtime can still be loaded
/// afterwards.
std::optional<std::string> why_no_gpu();

/// How many GPUs are visible, once `why_no_gpu` has found no reason.
int count_gpus();

/// The product name of the first of them.
std::string gpu_name();

}  // namespace warpsift
