// The runtime calls about errors.
#include <fmt/format.h>

#include "emulator/runtime/runtime.hpp"

using namespace warpsift::emulator;

namespace {

struct ErrorText {
  cudaError_t code;
  const char* name;
  const char* description;
};

#define ERROR_TEXT(code, description) \
  { code, #code, description }

/// The errors that the emulator gives, and those that launchers commonly return themselves. The worker
/// recognises a fault of the machine by its description, so those have the real runtime's words.
constexpr ErrorText error_texts[] = {
    ERROR_TEXT(cudaSuccess, "no error"),
    ERROR_TEXT(cudaErrorInvalidValue, "invalid argument"),
    ERROR_TEXT(cudaErrorMemoryAllocation, "out of memory"),
    ERROR_TEXT(cudaErrorInvalidConfiguration, "invalid configuration argument"),
    ERROR_TEXT(cudaErrorInvalidPitchValue, "invalid pitch argument"),
    ERROR_TEXT(cudaErrorInvalidSymbol, "invalid device symbol"),
    ERROR_TEXT(cudaErrorInvalidMemcpyDirection, "invalid direction for a copy"),
    ERROR_TEXT(cudaErrorMissingConfiguration, "the launch has no configuration"),
    ERROR_TEXT(cudaErrorInvalidDeviceFunction, "invalid device function"),
    ERROR_TEXT(cudaErrorInvalidDevice, "invalid device ordinal"),
    ERROR_TEXT(cudaErrorInvalidResourceHandle, "invalid resource handle"),
    ERROR_TEXT(cudaErrorIllegalState, "the operation is not possible in the present state"),
    ERROR_TEXT(cudaErrorSymbolNotFound, "named symbol not found"),
    ERROR_TEXT(cudaErrorNotReady, "device not ready"),
    ERROR_TEXT(cudaErrorIllegalAddress, "an illegal memory access was encountered"),
    ERROR_TEXT(cudaErrorLaunchOutOfResources, "too many resources requested for launch"),
    ERROR_TEXT(cudaErrorLaunchTimeout, "the launch did not finish"),
    ERROR_TEXT(cudaErrorHostMemoryAlreadyRegistered, "the host memory is already registered"),
    ERROR_TEXT(cudaErrorHostMemoryNotRegistered, "the host memory is not registered"),
    ERROR_TEXT(cudaErrorMisalignedAddress, "misaligned address"),
    ERROR_TEXT(cudaErrorLaunchFailure, "unspecified launch failure"),
    ERROR_TEXT(cudaErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch"),
    ERROR_TEXT(cudaErrorNotPermitted, "operation not permitted"),
    ERROR_TEXT(cudaErrorNotSupported, "operation not supported"),
    ERROR_TEXT(cudaErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing"),
    ERROR_TEXT(cudaErrorStreamCaptureInvalidated, "operation failed due to a previous error during capture"),
    ERROR_TEXT(cudaErrorStreamCaptureMerge, "operation would merge two captures"),
    ERROR_TEXT(cudaErrorStreamCaptureUnmatched, "the capture did not begin in this stream"),
    ERROR_TEXT(cudaErrorStreamCaptureUnjoined, "capturing stream has unjoined work"),
    ERROR_TEXT(cudaErrorStreamCaptureIsolation, "captured work would depend on work that was not captured"),
    ERROR_TEXT(cudaErrorStreamCaptureImplicit, "the legacy stream would depend on a capturing stream"),
    ERROR_TEXT(cudaErrorCapturedEvent, "the event was recorded in a capturing stream"),
    ERROR_TEXT(cudaErrorInvalidClusterSize, "invalid cluster size"),
    ERROR_TEXT(cudaErrorAssert, "device-side assert triggered"),
    ERROR_TEXT(cudaErrorIllegalInstruction, "an illegal instruction was encountered"),
    ERROR_TEXT(cudaErrorTensorMemoryLeak, "tensor memory not completely freed"),
    ERROR_TEXT(cudaErrorInitializationError, "initialization error"),
    ERROR_TEXT(cudaErrorStubLibrary, "CUDA driver is a stub library"),
    ERROR_TEXT(cudaErrorInsufficientDriver, "CUDA driver version is insufficient for CUDA runtime version"),
    ERROR_TEXT(cudaErrorCallRequiresNewerDriver, "API call is not supported in the installed CUDA driver"),
    ERROR_TEXT(cudaErrorDevicesUnavailable, "CUDA-capable device(s) is/are busy or unavailable"),
    ERROR_TEXT(cudaErrorNoDevice, "no CUDA-capable device is detected"),
    ERROR_TEXT(cudaErrorDeviceNotLicensed, "device doesn't have valid Grid license"),
    ERROR_TEXT(cudaErrorNoKernelImageForDevice, "no kernel image is available for execution on the device"),
    ERROR_TEXT(cudaErrorECCUncorrectable, "uncorrectable ECC error encountered"),
    ERROR_TEXT(cudaErrorNvlinkUncorrectable, "uncorrectable NVLink error detected during the execution"),
    ERROR_TEXT(cudaErrorInvalidKernelImage, "device kernel image is invalid"),
    ERROR_TEXT(cudaErrorJitCompilerNotFound, "PTX JIT compiler library not found"),
    ERROR_TEXT(cudaErrorUnsupportedPtxVersion,
               "the provided PTX was compiled with an unsupported toolchain."),
    ERROR_TEXT(cudaErrorJitCompilationDisabled, "PTX JIT compilation was disabled"),
    ERROR_TEXT(cudaErrorContained, "Invalid access of peer GPU memory over nvlink or a hardware error"),
    ERROR_TEXT(cudaErrorSystemNotReady, "system not yet initialized"),
    ERROR_TEXT(cudaErrorSystemDriverMismatch,
               "system has unsupported display driver / cuda driver combination"),
    ERROR_TEXT(cudaErrorCompatNotSupportedOnDevice,
               "forward compatibility was attempted on non supported HW"),
    ERROR_TEXT(cudaErrorMpsConnectionFailed,
               "MPS client failed to connect to the MPS control daemon or the MPS server"),
    ERROR_TEXT(cudaErrorMpsRpcFailure,
               "the remote procedural call between the MPS server and the MPS client failed"),
    ERROR_TEXT(cudaErrorMpsServerNotReady, "MPS server is not ready to accept new MPS client requests"),
    ERROR_TEXT(cudaErrorMpsMaxClientsReached,
               "the hardware resources required to create MPS client have been exhausted"),
    ERROR_TEXT(cudaErrorMpsMaxConnectionsReached,
               "the hardware resources required to support device connections have been exhausted"),
    ERROR_TEXT(cudaErrorMpsClientTerminated, "the MPS client has been terminated by the server"),
    ERROR_TEXT(cudaErrorExternalDevice, "an async error has occured in external entity outside of CUDA"),
    ERROR_TEXT(cudaErrorUnknown, "unknown error"),
};

#undef ERROR_TEXT

ErrorText text_of(cudaError_t code) {
  for (const ErrorText& text : error_texts) {
    if (text.code == code) return text;
  }
  return {code, "unrecognized error code", "unrecognized error code"};
}

}  // namespace

extern "C" {

/// Every runtime call that the emulator does not implement ends up here. See stubs.c.in.
[[gnu::visibility("hidden")]] int warpsift_lacks_call(const char* name, const void* /*caller*/) {
  return api([&](Runtime&) {
    unsupported(fmt::format("the emulator lacks the CUDA call {}; run this target on a GPU", name));
  });
}

cudaError_t cudaPeekAtLastError() {
  api([](Runtime&) {});  // Brings up the sticky error.
  return last_error();
}

cudaError_t cudaGetLastError() {
  const cudaError_t error = cudaPeekAtLastError();
  last_error() = cudaSuccess;
  return error;
}

const char* cudaGetErrorName(cudaError_t code) { return text_of(code).name; }

const char* cudaGetErrorString(cudaError_t code) { return text_of(code).description; }

}  // extern "C"
