// Times GPU work the way an engine runs it: replayed from a CUDA graph, on inputs that are not in the cache.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>
#include <warpsift/call.hpp>

namespace warpsift::bench {

using plugin::require;

/// Owns a CUDA handle or a device allocation.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cudaError_t (*)(Handle)>;

/// An array on the device.
template <class T>
class DeviceArray {
 public:
  /// Allocates `size` zeroed elements.
  explicit DeviceArray(size_t size) {
    void* memory = nullptr;
    require(cudaMalloc(&memory, size * sizeof(T)));
    memory_.reset(memory);
    require(cudaMemset(memory, 0, size * sizeof(T)));
  }

  explicit DeviceArray(const std::vector<T>& values) : DeviceArray(values.size()) {
    require(cudaMemcpy(data(), values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  }

  T* data() const { return static_cast<T*>(memory_.get()); }

 private:
  Owned<void*> memory_{nullptr, cudaFree};
};

/// How many copies of an input to cycle through, so that each has left the L2 cache before its next turn.
inline int copies_past_cache(size_t input_bytes) {
  int cache_bytes = 0;
  require(cudaDeviceGetAttribute(&cache_bytes, cudaDevAttrL2CacheSize, 0));
  return static_cast<int>(3 * static_cast<size_t>(cache_bytes) / input_bytes) + 2;
}

/// Enqueues the work once, on the given copy of its input.
using Launch = std::function<void(int copy, cudaStream_t stream)>;

/// Microseconds per launch: the median over replays of one graph that goes through all copies in turn.
inline double median_us(int copies, const Launch& launch) {
  constexpr int replays = 11;
  constexpr int min_launches = 16;  // So that starting the graph is a small part of a replay.
  const int launches = (min_launches + copies - 1) / copies * copies;

  require(cudaDeviceSynchronize());
  cudaStream_t stream = nullptr;
  require(cudaStreamCreate(&stream));
  const Owned<cudaStream_t> stream_owner(stream, cudaStreamDestroy);
  launch(0, stream);  // Loads modules outside the capture.

  cudaGraph_t graph = nullptr;
  require(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  for (int i = 0; i < launches; ++i) launch(i % copies, stream);
  require(cudaStreamEndCapture(stream, &graph));
  const Owned<cudaGraph_t> graph_owner(graph, cudaGraphDestroy);
  cudaGraphExec_t executable = nullptr;
  require(cudaGraphInstantiate(&executable, graph, 0));
  const Owned<cudaGraphExec_t> executable_owner(executable, cudaGraphExecDestroy);

  // An event follows each replay; the first replay only warms up.
  std::vector<Owned<cudaEvent_t>> events;
  for (int i = 0; i <= replays; ++i) {
    cudaEvent_t event = nullptr;
    require(cudaEventCreate(&event));
    events.emplace_back(event, cudaEventDestroy);
    require(cudaGraphLaunch(executable, stream));
    require(cudaEventRecord(event, stream));
  }
  require(cudaStreamSynchronize(stream));

  std::vector<float> milliseconds(replays);
  for (int i = 0; i < replays; ++i) {
    require(cudaEventElapsedTime(&milliseconds[i], events[i].get(), events[i + 1].get()));
  }
  std::sort(milliseconds.begin(), milliseconds.end());
  return 1000.0 * milliseconds[replays / 2] / launches;
}

/// Prints one comparison as a line of JSON. The texts are the benchmark's own, and need no escaping.
inline void report(const std::string& measure, const std::string& shape, double ours_us,
                   const std::string& peer, double peer_us) {
  std::printf(R"({"measure": "%s", "shape": "%s", "ours_us": %.2f, "peer": "%s", "peer_us": %.2f})"
              "\n",
              measure.c_str(), shape.c_str(), ours_us, peer.c_str(), peer_us);
  std::fflush(stdout);
}

}  // namespace warpsift::bench
