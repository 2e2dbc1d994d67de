// Streams, events and stream capture. Work runs when it is issued, which is one valid order for any streams.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "emulator/runtime/error.hpp"

namespace warpsift::emulator {

/// A launch, copy or fill, holding its arguments by value.
using Work = std::function<void()>;

/// Captured work, in the order in which it was issued.
struct Graph {
  std::vector<Work> work;
  std::vector<std::shared_ptr<void>> allocations;  ///< They last as long as the graph.
};

struct Stream;

/// For each stream of a capture, how many of its operations something depends on.
using Dependencies = std::map<const Stream*, size_t>;

/// A capture in progress.
struct Capture {
  const Stream* origin;
  cudaStreamCaptureMode mode;
  std::thread::id thread;
  bool invalidated = false;
  Graph graph;
  Dependencies issued;
};

struct Stream {
  unsigned flags = 0;
  int priority = 0;
  std::shared_ptr<Capture> capture;
  Dependencies follows;
};

struct Event {
  std::optional<std::chrono::steady_clock::time_point> time;
  std::weak_ptr<Capture> capture;  ///< If it was last recorded in one.
  Dependencies follows;
};

/// Owns the objects behind one kind of opaque handle, and rejects handles that are stale or made up.
template <class Handle, class Object>
class Handles {
 public:
  Handle add(Object object) {
    auto owned = std::make_unique<Object>(std::move(object));
    const auto handle = reinterpret_cast<Handle>(owned.get());
    objects.emplace(handle, std::move(owned));
    return handle;
  }

  Object& operator[](Handle handle) const {
    const auto found = objects.find(handle);
    require(found != objects.end(), cudaErrorInvalidResourceHandle);
    return *found->second;
  }

  void remove(Handle handle) { require(objects.erase(handle) == 1, cudaErrorInvalidResourceHandle); }

  std::map<Handle, std::unique_ptr<Object>> objects;
};

/// The device's streams, and the rules of capture. Members throw ApiError.
class Streams {
 public:
  /// Finds a stream, the legacy and per-thread ones included.
  Stream& operator[](cudaStream_t handle);

  /// Destroys a created stream, and with it a capture that began there.
  void destroy(cudaStream_t handle);

  /// The graph that new work on the stream goes to; null if the work should run.
  Graph* graph_for_work(cudaStream_t handle);

  void begin_capture(cudaStream_t handle, cudaStreamCaptureMode mode);
  Graph end_capture(cudaStream_t handle);

  void record(Event& event, cudaStream_t handle);
  void wait(cudaStream_t handle, const Event& event);

  /// Checks that the host may wait for a stream, an event or the whole device.
  void synchronise(cudaStream_t handle);
  void synchronise(const Event& event);
  void synchronise_device();

  bool any_capture() const { return !capturing_.empty(); }

  /// Checks that no capture forbids a call such as cudaMalloc, whose effect a graph could not repeat.
  void check_unsafe_call();

  /// The calling thread's mode, as cudaThreadExchangeStreamCaptureMode sets it.
  static cudaStreamCaptureMode& thread_mode();

  Handles<cudaStream_t, Stream> created;
  Handles<cudaEvent_t, Event> events;
  Handles<cudaGraph_t, Graph> graphs;
  Handles<cudaGraphExec_t, Graph> executables;

 private:
  /// Fails with `error` if a capturing stream matches, and invalidates the captures of those that do.
  void forbid(cudaError_t error, const std::function<bool(const Stream&)>& matches);

  /// Finds a stream that is about to be used.
  Stream& use(cudaStream_t handle);

  void leave(const Capture& capture);

  Stream legacy_;
  Stream per_thread_;
  std::vector<Stream*> capturing_;
};

}  // namespace warpsift::emulator
