#include "harness/shared/cuda_errors.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <cctype>
#include <csignal>
#include <span>
#include <sstream>
#include <string>
#include <vector>

namespace warpsift {
namespace {

// A kernel's faults come first, so that a message which names one is never blamed on the machine.
constexpr CudaError known_cuda_errors[] = {
    {700, ErrorCause::kernel, "IllegalAddress", "ILLEGAL_ADDRESS",
     "an illegal memory access was encountered"},
    {702, ErrorCause::kernel, "LaunchTimeout", "LAUNCH_TIMEOUT", "the launch timed out and was terminated"},
    {710, ErrorCause::kernel, "Assert", "ASSERT", "device-side assert triggered"},
    {714, ErrorCause::kernel, "HardwareStackError", "HARDWARE_STACK_ERROR", "hardware stack error"},
    {715, ErrorCause::kernel, "IllegalInstruction", "ILLEGAL_INSTRUCTION",
     "an illegal instruction was encountered"},
    {716, ErrorCause::kernel, "MisalignedAddress", "MISALIGNED_ADDRESS", "misaligned address", true},
    {717, ErrorCause::kernel, "InvalidAddressSpace", "INVALID_ADDRESS_SPACE",
     "operation not supported on global/shared address space"},
    {718, ErrorCause::kernel, "InvalidPc", "INVALID_PC", "invalid program counter"},
    {719, ErrorCause::kernel, "LaunchFailure", "LAUNCH_FAILED", "unspecified launch failure"},
    {721, ErrorCause::kernel, "TensorMemoryLeak", "TENSOR_MEMORY_LEAK", "tensor memory not completely freed"},
    {46, ErrorCause::gpu_lost, "DevicesUnavailable", "DEVICE_UNAVAILABLE", "is/are busy or unavailable"},
    {100, ErrorCause::gpu_lost, "NoDevice", "NO_DEVICE", "no CUDA-capable device is detected"},
    {214, ErrorCause::gpu_lost, "ECCUncorrectable", "ECC_UNCORRECTABLE",
     "uncorrectable ECC error encountered"},
    {220, ErrorCause::gpu_lost, "NvlinkUncorrectable", "NVLINK_UNCORRECTABLE",
     "uncorrectable NVLink error detected"},
    {226, ErrorCause::gpu_lost, "Contained", "CONTAINED", "invalid access of peer GPU memory over nvlink"},
    {806, ErrorCause::gpu_lost, "MpsRpcFailure", "MPS_RPC_FAILURE",
     "call between the MPS server and the MPS client failed"},
    {810, ErrorCause::gpu_lost, "MpsClientTerminated", "MPS_CLIENT_TERMINATED",
     "the MPS client has been terminated by the server"},
    {911, ErrorCause::gpu_lost, "ExternalDevice", "EXTERNAL_DEVICE", "in external entity outside of CUDA"},
    {999, ErrorCause::gpu_lost, "Unknown", "UNKNOWN", "unknown error", true},
    {3, ErrorCause::setup, "InitializationError", "NOT_INITIALIZED", "initialization error", true},
    {34, ErrorCause::setup, "StubLibrary", "STUB_LIBRARY", "CUDA driver is a stub library"},
    {35, ErrorCause::setup, "InsufficientDriver", "INSUFFICIENT_DRIVER",
     "CUDA driver version is insufficient"},
    {36, ErrorCause::setup, "CallRequiresNewerDriver", "CALL_REQUIRES_NEWER_DRIVER",
     "not supported in the installed CUDA driver"},
    {102, ErrorCause::setup, "DeviceNotLicensed", "DEVICE_NOT_LICENSED",
     "device doesn't have valid Grid license"},
    {200, ErrorCause::setup, "InvalidKernelImage", "INVALID_IMAGE", "device kernel image is invalid"},
    {209, ErrorCause::setup, "NoKernelImageForDevice", "NO_BINARY_FOR_GPU", "no kernel image is available"},
    {221, ErrorCause::setup, "JitCompilerNotFound", "JIT_COMPILER_NOT_FOUND",
     "PTX JIT compiler library not found"},
    {222, ErrorCause::setup, "UnsupportedPtxVersion", "UNSUPPORTED_PTX_VERSION",
     "PTX was compiled with an unsupported toolchain"},
    {223, ErrorCause::setup, "JitCompilationDisabled", "JIT_COMPILATION_DISABLED",
     "PTX JIT compilation was disabled"},
    {802, ErrorCause::setup, "SystemNotReady", "SYSTEM_NOT_READY", "system not yet initialized"},
    {803, ErrorCause::setup, "SystemDriverMismatch", "SYSTEM_DRIVER_MISMATCH",
     "unsupported display driver / cuda driver combination"},
    {804, ErrorCause::setup, "CompatNotSupportedOnDevice", "COMPAT_NOT_SUPPORTED_ON_DEVICE",
     "forward compatibility was attempted on non supported HW"},
    {805, ErrorCause::setup, "MpsConnectionFailed", "MPS_CONNECTION_FAILED", "MPS client failed to connect"},
    {807, ErrorCause::setup, "MpsServerNotReady", "MPS_SERVER_NOT_READY", "MPS server is not ready"},
    {808, ErrorCause::setup, "MpsMaxClientsReached", "MPS_MAX_CLIENTS_REACHED",
     "resources required to create MPS client"},
    {809, ErrorCause::setup, "MpsMaxConnectionsReached", "MPS_MAX_CONNECTIONS_REACHED",
     "resources required to support device connections"},
    {2, ErrorCause::memory, "MemoryAllocation", "OUT_OF_MEMORY", "out of memory", true},
};

/// How the C++ library and NVIDIA's other libraries report one of those errors.
constexpr std::pair<std::string_view, int> library_errors[] = {{"std::bad_alloc", 2},
                                                               {"STATUS_ALLOC_FAILED", 2},
                                                               {"STATUS_ALLOCATION_FAILED", 2},
                                                               {"STATUS_ARCH_MISMATCH", 209}};

/// Whether `words` occur in a line of lower case, and not as the start of a longer word or number.
bool has_words(const std::string& line, std::string_view words) {
  const std::string wanted = boost::to_lower_copy(std::string(words));
  for (std::size_t at = line.find(wanted); at != std::string::npos; at = line.find(wanted, at + 1)) {
    if (std::isalnum(static_cast<unsigned char>(line[at + wanted.size()])) == 0) return true;
  }
  return false;
}

/// The lines of a message in lower case, without the frames of a Python traceback, which quote source code.
std::vector<std::string> reporting_lines(std::string_view message) {
  std::vector<std::string> lines;
  std::istringstream text(boost::to_lower_copy(std::string(message)));
  bool in_frames = false;
  for (std::string line; std::getline(text, line);) {
    in_frames = line.starts_with("traceback (") || (in_frames && line.starts_with(' '));
    if (!in_frames && !line.empty()) lines.push_back(line);
  }
  return lines;
}

/// Whether a line gives the error's number or one of its names.
bool names_error(const std::string& line, const CudaError& error) {
  for (const char* before_code :
       {"CUDA error ", "CUDA error: ", "CUDA error code ", "CUDA error (", "cudaError_t "}) {
    if (has_words(line, fmt::format("{}{}", before_code, error.code))) return true;
  }
  return has_words(line, fmt::format("cudaError{}", error.runtime_name)) ||
         has_words(line, fmt::format("CUDA_ERROR_{}", error.driver_name));
}

bool reports_error(const std::string& line, const CudaError& error, bool on_device) {
  const bool mentions_cuda = line.find("cuda") != std::string::npos;
  if (mentions_cuda && names_error(line, error)) return true;
  if (!has_words(line, error.text)) return false;
  if (!error.common_words || mentions_cuda) return true;
  // A block manager may report "out of memory" because of its own bug, but it has no tensors on the device.
  return on_device && (error.cause == ErrorCause::memory || line == error.text);
}

const CudaError* error_in_lines(std::span<const std::string> lines, bool on_device) {
  for (const CudaError& error : known_cuda_errors) {
    if (std::ranges::any_of(lines,
                            [&](const std::string& line) { return reports_error(line, error, on_device); }))
      return &error;
  }
  for (const auto& [words, code] : library_errors) {
    for (const std::string& line : lines) {
      if (has_words(line, words)) return cuda_error(code);
    }
  }
  return nullptr;
}

}  // namespace

const CudaError* cuda_error(int code) {
  const CudaError* const found = std::ranges::find(known_cuda_errors, code, &CudaError::code);
  return found != std::end(known_cuda_errors) ? found : nullptr;
}

const CudaError* cuda_error_in(std::string_view message, bool on_device) {
  return error_in_lines(reporting_lines(message), on_device);
}

bool gave_up_on_machine(int wait_status, std::string_view printed) {
  if (!WIFEXITED(wait_status) && WTERMSIG(wait_status) != SIGABRT) return false;
  // Earlier lines may be warnings after which the target carried on.
  constexpr std::size_t last_lines = 2;
  const std::vector<std::string> lines = reporting_lines(printed);
  const CudaError* const error =
      error_in_lines(std::span(lines).last(std::min(last_lines, lines.size())), false);
  return error != nullptr && error->cause != ErrorCause::kernel;
}

}  // namespace warpsift
