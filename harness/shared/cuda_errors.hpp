// What CUDA's errors say about the machine and the kernel. A launcher or a framework often meets an error
// before the harness does, so an error is also recognised in the text that they report.
#pragma once

#include <string_view>

namespace warpsift {

/// Who is to blame for an error.
enum class ErrorCause {
  memory,    ///< The machine ran out of memory. A smaller case may still run.
  setup,     ///< The driver, the GPU and the build do not go together.
  gpu_lost,  ///< The GPU or its MPS server failed.
  kernel     ///< A kernel faulted.
};

/// An error that is the machine's fault, or that leaves the process unable to use the GPU.
struct CudaError {
  int code;  ///< The runtime and the driver share these numbers.
  ErrorCause cause;
  std::string_view runtime_name;  ///< What follows "cudaError".
  std::string_view driver_name;   ///< What follows "CUDA_ERROR_".
  std::string_view text;          ///< Its description, or the part of it that no other has.
  bool common_words = false;      ///< Its text may also be a target's own message, as "out of memory" may.

  /// Whether every later CUDA call of the process fails too.
  bool sticky() const { return cause == ErrorCause::gpu_lost || cause == ErrorCause::kernel; }
};

/// The error with that number. It is null for an error that only means that a call was refused.
const CudaError* cuda_error(int code);

/// The error that a target's message reports, or null. `on_device` says whether the call that failed had
/// tensors on a CUDA device.
const CudaError* cuda_error_in(std::string_view message, bool on_device);

/// Whether a process gave up with `exit` or `abort` right after it printed a fault of the machine, as many
/// error-checking macros do.
bool gave_up_on_machine(int wait_status, std::string_view printed);

}  // namespace warpsift
