// The runtime calls that allocate, copy and fill memory.
#include <cstring>

#include "emulator/runtime/runtime.hpp"

using namespace warpsift::emulator;

namespace {

/// Rows of bytes with a distance between their starts.
struct Rows {
  std::byte* first;
  size_t pitch;
  size_t width;
  size_t height;

  size_t span() const { return (height - 1) * pitch + width; }
};

Rows rows_at(const void* first, size_t pitch, size_t width, size_t height) {
  require(width <= pitch, cudaErrorInvalidPitchValue);
  return {static_cast<std::byte*>(const_cast<void*>(first)), pitch, width, height};
}

/// If the device knows the memory, all the rows must lie in it. Other memory is taken to be the host's, if
/// that is allowed.
bool is_valid(const Memory& memory, const Rows& rows, bool on_device) {
  const Region* region = memory.find(rows.first);
  if (region == nullptr) return !on_device && rows.first != nullptr;
  return region->holds(reinterpret_cast<uintptr_t>(rows.first), rows.span());
}

/// A graph may outlive memory that it was captured with.
void check_still_valid(bool valid) {
  if (!valid)
    throw Fault(WARPSIFT_EMULATOR_OUT_OF_BOUNDS, "a graph copies or fills memory that has been freed");
}

void copy(Runtime& runtime, Rows to, Rows from, cudaMemcpyKind kind, cudaStream_t stream) {
  if (to.width == 0 || to.height == 0) return;
  require(kind <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  const auto valid = [=, &memory = runtime.machine.memory] {
    return is_valid(memory, to, kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice) &&
           is_valid(memory, from, kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice);
  };
  require(valid());
  runtime.enqueue_serially(stream, [=] {
    check_still_valid(valid());
    for (size_t row = 0; row < to.height; ++row)
      std::memmove(to.first + row * to.pitch, from.first + row * from.pitch, to.width);
  });
}

void fill(Runtime& runtime, Rows to, int value, cudaStream_t stream) {
  if (to.width == 0 || to.height == 0) return;
  require(is_valid(runtime.machine.memory, to, true));
  runtime.enqueue_serially(stream, [=, &memory = runtime.machine.memory] {
    check_still_valid(is_valid(memory, to, true));
    for (size_t row = 0; row < to.height; ++row)
      memory.fill(to.first + row * to.pitch, static_cast<uint8_t>(value), to.width);
  });
}

void* allocate(Runtime& runtime, size_t bytes, Region::Kind kind) {
  void* pointer = runtime.machine.memory.allocate(bytes, kind);
  require(pointer != nullptr, cudaErrorMemoryAllocation);
  return pointer;
}

cudaError_t allocate_now(void** pointer, size_t bytes, Region::Kind kind) {
  return api([&](Runtime& runtime) {
    runtime.streams.check_unsafe_call();
    output(pointer) = allocate(runtime, bytes, kind);
  });
}

void release_device(Memory& memory, void* pointer) {
  require(pointer == nullptr || memory.release(pointer, Region::device) ||
          memory.release(pointer, Region::managed));
}

Rows symbol_rows(Runtime& runtime, const void* symbol, size_t offset, size_t bytes) {
  const Region region = runtime.registry.variable(symbol);
  require(region.holds(region.begin + offset, bytes));
  return rows_at(reinterpret_cast<void*>(region.begin + offset), bytes, bytes, 1);
}

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t bytes) { return allocate_now(pointer, bytes, Region::device); }

cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned /*flags*/) {
  return allocate_now(pointer, bytes, Region::managed);
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  return allocate_now(pointer, bytes, Region::pinned);
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return cudaMallocHost(pointer, bytes);
}

cudaError_t cudaMallocPitch(void** pointer, size_t* pitch, size_t width, size_t height) {
  if (pitch == nullptr) return last_error() = cudaErrorInvalidValue;
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(pointer, *pitch * height);
}

cudaError_t cudaFree(void* pointer) {
  return api([&](Runtime& runtime) {
    runtime.streams.check_unsafe_call();
    release_device(runtime.machine.memory, pointer);
  });
}

cudaError_t cudaFreeHost(void* pointer) {
  return api([&](Runtime& runtime) {
    runtime.streams.check_unsafe_call();
    require(pointer == nullptr || runtime.machine.memory.release(pointer, Region::pinned));
  });
}

cudaError_t cudaMallocAsync(void** pointer, size_t bytes, cudaStream_t stream) {
  return api([&](Runtime& runtime) {
    Graph* graph = runtime.streams.graph_for_work(stream);
    void* allocation = output(pointer) = allocate(runtime, bytes, Region::device);
    if (graph == nullptr) return;
    graph->allocations.emplace_back(
        allocation, [&runtime](void* owned) { runtime.machine.memory.release(owned, Region::device); });
  });
}

cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return api([&](Runtime& runtime) {
    if (runtime.streams.graph_for_work(stream) == nullptr) release_device(runtime.machine.memory, pointer);
  });
}

cudaError_t cudaHostRegister(void* pointer, size_t bytes, unsigned /*flags*/) {
  return api([&](Runtime& runtime) {
    require(pointer != nullptr && bytes != 0);
    require(runtime.machine.memory.register_host(pointer, bytes), cudaErrorHostMemoryAlreadyRegistered);
  });
}

cudaError_t cudaHostUnregister(void* pointer) {
  return api([&](Runtime& runtime) {
    require(runtime.machine.memory.release(pointer, Region::registered), cudaErrorHostMemoryNotRegistered);
  });
}

cudaError_t cudaHostGetDevicePointer(void** device, void* host, unsigned /*flags*/) {
  return api([&](Runtime& runtime) {
    require(runtime.machine.memory.find(host) != nullptr);
    output(device) = host;
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return api([&](Runtime& runtime) {
    void* address = const_cast<void*>(pointer);
    const Region* region = runtime.machine.memory.find(pointer);
    if (region == nullptr) {
      output(attributes) = {cudaMemoryTypeUnregistered, cudaInvalidDeviceId, nullptr, address};
    } else if (region->kind == Region::device || region->kind == Region::variable) {
      output(attributes) = {cudaMemoryTypeDevice, 0, address, nullptr};
    } else {
      output(attributes) = {region->kind == Region::managed ? cudaMemoryTypeManaged : cudaMemoryTypeHost, 0,
                            address, address};
    }
  });
}

cudaError_t cudaMemGetInfo(size_t* available, size_t* total) {
  return api([&](Runtime& runtime) {
    output(total) = Memory::capacity;
    output(available) = Memory::capacity - runtime.machine.memory.bytes_in_use();
  });
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return api([&](Runtime& runtime) {
    copy(runtime, rows_at(to, to_pitch, width, height), rows_at(from, from_pitch, width, height), kind,
         stream);
  });
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                         size_t height, cudaMemcpyKind kind) {
  return cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, nullptr);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return cudaMemcpyAsync(to, from, bytes, kind, nullptr);
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return api([&](Runtime& runtime) { fill(runtime, rows_at(to, pitch, width, height), value, stream); });
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return cudaMemset2DAsync(to, pitch, value, width, height, nullptr);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return cudaMemset2DAsync(to, bytes, value, bytes, 1, stream);
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return cudaMemsetAsync(to, value, bytes, nullptr);
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t bytes, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return api([&](Runtime& runtime) {
    copy(runtime, symbol_rows(runtime, symbol, offset, bytes), rows_at(from, bytes, bytes, 1), kind, stream);
  });
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return cudaMemcpyToSymbolAsync(symbol, from, bytes, offset, kind, nullptr);
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return api([&](Runtime& runtime) {
    copy(runtime, rows_at(to, bytes, bytes, 1), symbol_rows(runtime, symbol, offset, bytes), kind, stream);
  });
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return cudaMemcpyFromSymbolAsync(to, symbol, bytes, offset, kind, nullptr);
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return api([&](Runtime& runtime) {
    output(pointer) = reinterpret_cast<void*>(runtime.registry.variable(symbol).begin);
  });
}

cudaError_t cudaGetSymbolSize(size_t* bytes, const void* symbol) {
  return api([&](Runtime& runtime) { output(bytes) = runtime.registry.variable(symbol).bytes; });
}

}  // extern "C"
