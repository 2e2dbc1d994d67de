#include "emulator/runtime/streams.hpp"

#include <algorithm>

namespace warpsift::emulator {
namespace {

[[noreturn]] void invalidate(Capture& capture, cudaError_t error) {
  capture.invalidated = true;
  throw ApiError{error};
}

}  // namespace

Stream& Streams::operator[](cudaStream_t handle) {
  if (handle == nullptr || handle == cudaStreamLegacy) return legacy_;
  return handle == cudaStreamPerThread ? per_thread_ : created[handle];
}

Stream& Streams::use(cudaStream_t handle) {
  Stream& stream = (*this)[handle];
  // The legacy stream waits for all blocking streams, which it cannot do for work that is only being
  // recorded.
  if (&stream == &legacy_) {
    forbid(cudaErrorStreamCaptureImplicit,
           [](const Stream& other) { return (other.flags & cudaStreamNonBlocking) == 0; });
  }
  require(!stream.capture || !stream.capture->invalidated, cudaErrorStreamCaptureInvalidated);
  return stream;
}

Graph* Streams::graph_for_work(cudaStream_t handle) {
  Stream& stream = use(handle);
  if (!stream.capture) return nullptr;
  stream.follows[&stream] = ++stream.capture->issued[&stream];
  return &stream.capture->graph;
}

void Streams::begin_capture(cudaStream_t handle, cudaStreamCaptureMode mode) {
  Stream& stream = (*this)[handle];
  require(&stream != &legacy_, cudaErrorStreamCaptureUnsupported);
  require(!stream.capture, cudaErrorIllegalState);
  stream.capture = std::make_shared<Capture>(Capture{&stream, mode, std::this_thread::get_id()});
  capturing_.push_back(&stream);
}

Graph Streams::end_capture(cudaStream_t handle) {
  const Stream& stream = (*this)[handle];
  const std::shared_ptr<Capture> capture = stream.capture;
  require(capture != nullptr, cudaErrorIllegalState);
  if (capture->origin != &stream) invalidate(*capture, cudaErrorStreamCaptureUnmatched);
  const bool joined = stream.follows == capture->issued;
  leave(*capture);
  require(!capture->invalidated, cudaErrorStreamCaptureInvalidated);
  require(joined, cudaErrorStreamCaptureUnjoined);
  return std::move(capture->graph);
}

void Streams::leave(const Capture& capture) {
  std::erase_if(capturing_, [&](Stream* member) {
    if (member->capture.get() != &capture) return false;
    member->capture.reset();
    member->follows.clear();
    return true;
  });
}

void Streams::destroy(cudaStream_t handle) {
  Stream& stream = created[handle];
  if (const std::shared_ptr<Capture> capture = stream.capture; capture && capture->origin == &stream)
    leave(*capture);
  std::erase(capturing_, &stream);
  created.remove(handle);
}

void Streams::record(Event& event, cudaStream_t handle) {
  const Stream& stream = use(handle);
  event = {std::chrono::steady_clock::now(), stream.capture, stream.follows};
}

void Streams::wait(cudaStream_t handle, const Event& event) {
  Stream& stream = use(handle);
  const std::shared_ptr<Capture> capture = event.capture.lock();
  if (!capture) {
    if (stream.capture && event.time) invalidate(*stream.capture, cudaErrorStreamCaptureIsolation);
    return;
  }
  if (&stream == &legacy_) invalidate(*capture, cudaErrorStreamCaptureImplicit);
  if (stream.capture && stream.capture != capture) invalidate(*stream.capture, cudaErrorStreamCaptureMerge);
  if (!stream.capture) capturing_.push_back(&stream);
  stream.capture = capture;
  for (const auto& [other, count] : event.follows)
    stream.follows[other] = std::max(stream.follows[other], count);
}

void Streams::synchronise(cudaStream_t handle) {
  const Stream& stream = use(handle);
  if (stream.capture) invalidate(*stream.capture, cudaErrorStreamCaptureUnsupported);
  check_unsafe_call();
}

void Streams::synchronise(const Event& event) {
  if (const std::shared_ptr<Capture> capture = event.capture.lock())
    invalidate(*capture, cudaErrorCapturedEvent);
  check_unsafe_call();
}

void Streams::synchronise_device() {
  forbid(cudaErrorStreamCaptureUnsupported, [](const Stream&) { return true; });
}

void Streams::check_unsafe_call() {
  if (capturing_.empty() || thread_mode() == cudaStreamCaptureModeRelaxed) return;
  forbid(cudaErrorStreamCaptureUnsupported, [](const Stream& stream) {
    const Capture& capture = *stream.capture;
    if (capture.thread == std::this_thread::get_id()) return capture.mode != cudaStreamCaptureModeRelaxed;
    return capture.mode == cudaStreamCaptureModeGlobal && thread_mode() == cudaStreamCaptureModeGlobal;
  });
}

cudaStreamCaptureMode& Streams::thread_mode() {
  thread_local cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  return mode;
}

void Streams::forbid(cudaError_t error, const std::function<bool(const Stream&)>& matches) {
  bool found = false;
  for (const Stream* stream : capturing_) {
    if (matches(*stream)) found = stream->capture->invalidated = true;
  }
  require(!found, error);
}

}  // namespace warpsift::emulator
