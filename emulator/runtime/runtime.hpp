#pragma once

#include <mutex>
#include <optional>

#include "emulator/machine/comparisons.hpp"
#include "emulator/machine/fault.hpp"
#include "emulator/machine/launch.hpp"
#include "emulator/runtime/registry.hpp"
#include "emulator/runtime/streams.hpp"

namespace warpsift::emulator {

/// The one emulated device. The runtime's C interface has no context argument, so this is a singleton.
struct Runtime {
  static Runtime& instance();

  /// Runs work now, or adds it to the graph if the stream is capturing. As on a GPU, a fault in the work
  /// fails the calls that come later.
  void enqueue(cudaStream_t stream, Work work);

  /// Does the same for a copy or fill, which starts only when the last launch has ended.
  void enqueue_serially(cudaStream_t stream, Work work);

  /// Keeps the first fault, which is also the sticky error.
  void note(const Fault& latest);

  cudaError_t sticky_error() const;

  std::recursive_mutex mutex;
  Machine machine;
  ComparisonLog comparisons;
  Registry registry{machine.memory};
  Streams streams;
  std::optional<Fault> fault;
  std::optional<Fault> escape;  ///< Why launches may no longer be reaching the emulator.
  std::unordered_map<void*, std::shared_ptr<void>> framework_allocations;
  warpsift_emulator_launch_listener* launch_listener = nullptr;
  void* launch_context = nullptr;
};

/// The calling thread's result for cudaGetLastError.
cudaError_t& last_error();

/// Runs `body(runtime, context)` under the lock, and turns what it throws into an error code.
cudaError_t guarded_call(void (*body)(Runtime&, void*), void* context);

/// Runs the body of a runtime call, a function of the Runtime.
template <class Body>
cudaError_t api(Body body) {
  return guarded_call([](Runtime& runtime, void* context) { (*static_cast<Body*>(context))(runtime); },
                      &body);
}

}  // namespace warpsift::emulator
