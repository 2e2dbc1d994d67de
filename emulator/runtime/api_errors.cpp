// The runtime calls about errors.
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

/// The errors that the emulator gives, and those that launchers commonly return themselves.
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
