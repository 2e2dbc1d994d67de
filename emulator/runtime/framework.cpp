// The part of emulator/control.h that lets a framework such as torch use the emulated device.
#include "emulator/control.h"
#include "emulator/runtime/runtime.hpp"

using namespace warpsift::emulator;

extern "C" {

void warpsift_emulator_present(unsigned architecture) {
  api([&](Runtime& runtime) { runtime.registry.present(architecture); });
}

void* warpsift_emulator_allocate(size_t bytes, int /*device*/, void* stream) {
  void* pointer = nullptr;
  if (bytes == 0) return pointer;
  api([&](Runtime& runtime) {
    Memory& memory = runtime.machine.memory;
    pointer = memory.allocate(bytes, Region::device);
    if (pointer == nullptr) return;
    const std::shared_ptr<void> owner(pointer,
                                      [&memory](void* owned) { memory.release(owned, Region::device); });
    runtime.framework_allocations[pointer] = owner;
    if (const auto& capture = runtime.streams[static_cast<cudaStream_t>(stream)].capture)
      capture->graph.allocations.push_back(owner);
  });
  // torch does not check for a null pointer, and would use it as memory.
  if (pointer == nullptr) throw std::bad_alloc();
  return pointer;
}

void warpsift_emulator_free(void* pointer, size_t /*bytes*/, int /*device*/, void* /*stream*/) {
  api([&](Runtime& runtime) { runtime.framework_allocations.erase(pointer); });
}

int warpsift_emulator_begin_host_work() {
  bool capturing = false;
  const cudaError_t error = api([&](Runtime& runtime) {
    capturing = runtime.streams.any_capture();
    runtime.machine.settle();
  });
  return error == cudaSuccess && capturing ? -1 : error;
}

int warpsift_emulator_record_host_work(void* stream, warpsift_emulator_host_work* work, uint64_t id) {
  return api([&](Runtime& runtime) {
    const std::shared_ptr<void> discards(nullptr, [=](void*) { work(id, 1); });
    runtime.enqueue_serially(static_cast<cudaStream_t>(stream), [work, id, discards] {
      if (const char* reason = work(id, 0)) throw Fault(WARPSIFT_EMULATOR_TRAP, reason);
    });
  });
}

const char* warpsift_emulator_lacks(const void* kernel) {
  const char* lack = nullptr;
  api([&](Runtime& runtime) {
    const std::vector<std::string>& notes = runtime.registry.kernel(kernel).program->notes;
    if (!notes.empty()) lack = notes.front().c_str();
  });
  return lack;
}

void warpsift_emulator_expect_copies(const void* kernel) {
  api([&](Runtime& runtime) { runtime.registry.kernel(kernel).entity.stores_copies = true; });
}

void warpsift_emulator_note_escape(const char* message) {
  api([&](Runtime& runtime) {
    if (!runtime.escape) runtime.escape.emplace(WARPSIFT_EMULATOR_UNSUPPORTED, message);
  });
}

}  // extern "C"
