// The runtime calls for streams, events and graphs.
#include "emulator/runtime/runtime.hpp"

using namespace warpsift::emulator;

extern "C" {

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return api([&](Runtime& runtime) { output(stream) = runtime.streams.created.add({flags, priority}); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return api([&](Runtime& runtime) { runtime.streams.destroy(stream); });
}

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return api([&](Runtime& runtime) { output(flags) = runtime.streams[stream].flags; });
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return api([&](Runtime& runtime) { output(priority) = runtime.streams[stream].priority; });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return api([&](Runtime& runtime) {
    runtime.streams.synchronise(stream);
    runtime.machine.settle();
  });
}

cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }

cudaError_t cudaDeviceSynchronize() {
  return api([](Runtime& runtime) {
    runtime.streams.synchronise_device();
    runtime.machine.settle();
  });
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return api([&](Runtime& runtime) { runtime.enqueue_serially(stream, [=] { function(data); }); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return api([&](Runtime& runtime) { output(event) = runtime.streams.events.add({}); });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, cudaEventDefault); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return api([&](Runtime& runtime) { runtime.streams.events.remove(event); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return api([&](Runtime& runtime) { runtime.streams.record(runtime.streams.events[event], stream); });
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned /*flags*/) {
  return cudaEventRecord(event, stream);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return api([&](Runtime& runtime) {
    if (flags != cudaEventWaitExternal) runtime.streams.wait(stream, runtime.streams.events[event]);
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return api([&](Runtime& runtime) {
    runtime.streams.synchronise(runtime.streams.events[event]);
    runtime.machine.settle();
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return api([&](Runtime& runtime) {
    const auto first = runtime.streams.events[start].time;
    const auto last = runtime.streams.events[end].time;
    require(first && last, cudaErrorInvalidResourceHandle);
    output(milliseconds) = std::chrono::duration<float, std::milli>(*last - *first).count();
  });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return api([&](Runtime& runtime) { runtime.streams.begin_capture(stream, mode); });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return api([&](Runtime& runtime) {
    output(graph) = nullptr;
    *graph = runtime.streams.graphs.add(runtime.streams.end_capture(stream));
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return api([&](Runtime& runtime) {
    const Capture* capture = runtime.streams[stream].capture.get();
    output(status) = cudaStreamCaptureStatusNone;
    if (capture != nullptr)
      *status = capture->invalidated ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
  });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** /*dependencies*/,
                                     const cudaGraphEdgeData** /*edges*/, size_t* dependency_count) {
  if (const cudaError_t error = cudaStreamIsCapturing(stream, status)) return error;
  return api([&](Runtime& runtime) {
    if (id != nullptr) *id = reinterpret_cast<uintptr_t>(runtime.streams[stream].capture.get());
    if (graph != nullptr) *graph = nullptr;
    if (dependency_count != nullptr) *dependency_count = 0;
  });
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return api([&](Runtime&) { std::swap(output(mode), Streams::thread_mode()); });
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  return api([&](Runtime& runtime) {
    output(executable) = runtime.streams.executables.add(runtime.streams.graphs[graph]);
  });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(executable, graph, flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return api([&](Runtime& runtime) {
    require(!runtime.streams[stream].capture, cudaErrorStreamCaptureUnsupported);
    runtime.enqueue_serially(stream, [&graph = runtime.streams.executables[executable]] {
      for (const Work& work : graph.work) work();
    });
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return api([&](Runtime& runtime) { runtime.streams.graphs.remove(graph); });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return api([&](Runtime& runtime) { runtime.streams.executables.remove(executable); });
}

}  // extern "C"
