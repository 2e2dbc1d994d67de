#include "emulator/runtime/runtime.hpp"

#include "emulator/ptx/reader.hpp"

namespace warpsift::emulator {

Runtime& Runtime::instance() {
  // It is never destroyed, because plugins unregister their code while the process exits.
  static auto* const runtime = new Runtime;
  return *runtime;
}

void Runtime::enqueue(cudaStream_t stream, Work work) {
  if (Graph* graph = streams.graph_for_work(stream)) return graph->work.push_back(std::move(work));
  try {
    if (!fault) work();
  } catch (const Fault& stopped) {
    note(stopped);
  }
}

void Runtime::enqueue_serially(cudaStream_t stream, Work work) {
  enqueue(stream, [this, work = std::move(work)] {
    machine.settle();
    work();
  });
}

void Runtime::note(const Fault& latest) {
  if (!fault) fault = latest;
}

cudaError_t Runtime::sticky_error() const {
  switch (fault ? fault->kind : WARPSIFT_EMULATOR_NO_FAULT) {
    case WARPSIFT_EMULATOR_NO_FAULT:
      return cudaSuccess;
    case WARPSIFT_EMULATOR_OUT_OF_BOUNDS:
      return cudaErrorIllegalAddress;
    case WARPSIFT_EMULATOR_MISALIGNED:
      return cudaErrorMisalignedAddress;
    case WARPSIFT_EMULATOR_NO_PROGRESS:
      return cudaErrorLaunchTimeout;
    case WARPSIFT_EMULATOR_UNSUPPORTED:
      return cudaErrorNotSupported;
    default:
      return cudaErrorLaunchFailure;
  }
}

cudaError_t& last_error() {
  thread_local cudaError_t error = cudaSuccess;
  return error;
}

cudaError_t guarded_call(void (*body)(Runtime&, void*), void* context) {
  Runtime& runtime = Runtime::instance();
  const std::lock_guard lock(runtime.mutex);
  // The body runs even after a fault, so that cleaning up still works.
  cudaError_t result = runtime.sticky_error();
  const auto give_up = [&](const Fault& fault) {
    runtime.note(fault);
    result = runtime.sticky_error();
  };
  try {
    body(runtime, context);
  } catch (const ApiError& error) {
    if (result == cudaSuccess) result = error.code;
  } catch (const Fault& fault) {
    give_up(fault);
  } catch (const ptx::SyntaxError& error) {
    give_up({WARPSIFT_EMULATOR_UNSUPPORTED, unreadable_ptx(error.what())});
  } catch (const std::bad_alloc&) {
    give_up({WARPSIFT_EMULATOR_UNSUPPORTED, "the emulator ran out of host memory"});
  }
  if (result != cudaSuccess) last_error() = result;
  return result;
}

}  // namespace warpsift::emulator
