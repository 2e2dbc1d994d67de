// The stand-in for libcudart.so.12, which serves a torch or a plugin that was built with CUDA 12. It passes
// every call on to the emulator's libcudart.so.13, so that a process has one emulated device. This file holds
// the calls whose names or structs differ between the two versions, and forwards.c.in holds the rest.
#include <cuda_runtime_api.h>
#include <fmt/format.h>

#include <array>
#include <cstddef>
#include <cstring>
#include <utility>

#include "emulator/control.h"

extern "C" {
// The emulator's own function, whose plain name is taken by CUDA 12's below.
cudaError_t pointer_attributes_13(cudaPointerAttributes* attributes, const void* pointer);
__asm__(".symver pointer_attributes_13, cudaPointerGetAttributes@libcudart.so.13");
}

namespace {

constexpr int runtime_version = 12090;

/// CUDA 12's cudaDeviceProp. It has the fields of CUDA 13's, with eight more between them.
using Properties12 = std::array<std::byte, 1032>;

/// Where each unbroken run of fields begins, in CUDA 13's struct and in CUDA 12's. The last marks the end.
constexpr std::pair<std::size_t, std::size_t> runs_of_fields[] = {
    {offsetof(cudaDeviceProp, name), 0},
    {offsetof(cudaDeviceProp, multiProcessorCount), 388},
    {offsetof(cudaDeviceProp, integrated), 396},
    {offsetof(cudaDeviceProp, maxTexture1D), 408},
    {offsetof(cudaDeviceProp, maxTexture2D), 420},
    {offsetof(cudaDeviceProp, memoryBusWidth), 612},
    {offsetof(cudaDeviceProp, sharedMemPerMultiprocessor), 640},
    {offsetof(cudaDeviceProp, pageableMemoryAccess), 672},
    {offsetof(cudaDeviceProp, sharedMemPerBlockOptin), 696},
    {offsetof(cudaDeviceProp, deviceNumaConfig), 780},
};

/// Where CUDA 12's struct has a field that CUDA 13 offers only as an attribute. The other such fields are 0.
constexpr std::pair<cudaDeviceAttr, std::size_t> removed_fields[] = {
    {cudaDevAttrClockRate, 348},
    {cudaDevAttrConcurrentKernels, 384},  // deviceOverlap, which is 1 too.
    {cudaDevAttrMemoryClockRate, 608},
};

Properties12 in_layout_of_12(const cudaDeviceProp& properties) {
  Properties12 result{};
  for (std::size_t run = 0; run + 1 < std::size(runs_of_fields); ++run) {
    const auto [from, to] = runs_of_fields[run];
    std::memcpy(&result[to], reinterpret_cast<const std::byte*>(&properties) + from,
                runs_of_fields[run + 1].first - from);
  }
  for (const auto& [attribute, offset] : removed_fields) {
    int value = 0;
    cudaDeviceGetAttribute(&value, attribute, 0);
    std::memcpy(&result[offset], &value, sizeof value);
  }
  return result;
}

}  // namespace

extern "C" {

/// What each call does that only CUDA 12 has and that is not defined below. See forwards.c.in.
[[gnu::visibility("hidden")]] int warpsift_lacks_call(const char* name) {
  warpsift_emulator_note_escape(
      fmt::format("the emulator lacks the CUDA call {}; run this target on a GPU", name).c_str());
  return cudaErrorNotSupported;
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  if (version == nullptr) return cudaErrorInvalidValue;
  *version = runtime_version;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties_v2(Properties12* result, int device) {
  cudaDeviceProp properties{};
  const cudaError_t status = cudaGetDeviceProperties(result != nullptr ? &properties : nullptr, device);
  if (status == cudaSuccess && result != nullptr) *result = in_layout_of_12(properties);
  return status;
}

/// CUDA 12's struct ends before the reserved words of CUDA 13's.
cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* result, const void* pointer) {
  cudaPointerAttributes attributes{};
  const cudaError_t status = pointer_attributes_13(result != nullptr ? &attributes : nullptr, pointer);
  if (status == cudaSuccess && result != nullptr)
    std::memcpy(result, &attributes, offsetof(cudaPointerAttributes, reserved));
  return status;
}

cudaError_t cudaStreamGetCaptureInfo_v3(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                        unsigned long long* id, cudaGraph_t* graph,
                                        const cudaGraphNode_t** dependencies, const cudaGraphEdgeData** edges,
                                        size_t* dependency_count) {
  return cudaStreamGetCaptureInfo(stream, status, id, graph, dependencies, edges, dependency_count);
}

cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                        unsigned long long* id, cudaGraph_t* graph,
                                        const cudaGraphNode_t** dependencies, size_t* dependency_count) {
  return cudaStreamGetCaptureInfo(stream, status, id, graph, dependencies, nullptr, dependency_count);
}

cudaError_t cudaEventElapsedTime_v2(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return cudaEventElapsedTime(milliseconds, start, end);
}

cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }

}  // extern "C"
