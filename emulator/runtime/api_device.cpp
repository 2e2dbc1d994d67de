// The runtime calls that describe the device.
#include <fmt/format.h>

#include "emulator/runtime/device.hpp"
#include "emulator/runtime/runtime.hpp"

using namespace warpsift::emulator;

namespace {

int attribute(const Gpu& gpu, cudaDeviceAttr wanted) {
  const std::pair<cudaDeviceAttr, int> attributes[] = {
      {cudaDevAttrComputeCapabilityMajor, gpu.architecture / 10},
      {cudaDevAttrComputeCapabilityMinor, gpu.architecture % 10},
      {cudaDevAttrMultiProcessorCount, gpu.multiprocessors},
      {cudaDevAttrWarpSize, warp_size},
      {cudaDevAttrMaxThreadsPerBlock, every_gpu::threads_per_block},
      {cudaDevAttrMaxBlockDimX, every_gpu::threads_per_block},
      {cudaDevAttrMaxBlockDimY, every_gpu::threads_per_block},
      {cudaDevAttrMaxBlockDimZ, every_gpu::block_depth},
      {cudaDevAttrMaxGridDimX, INT32_MAX},
      {cudaDevAttrMaxGridDimY, every_gpu::grid_height},
      {cudaDevAttrMaxGridDimZ, every_gpu::grid_height},
      {cudaDevAttrMaxThreadsPerMultiProcessor, gpu.threads_per_multiprocessor},
      {cudaDevAttrMaxBlocksPerMultiprocessor, gpu.blocks_per_multiprocessor},
      {cudaDevAttrMaxRegistersPerBlock, every_gpu::registers_per_multiprocessor},
      {cudaDevAttrMaxRegistersPerMultiprocessor, every_gpu::registers_per_multiprocessor},
      {cudaDevAttrMaxSharedMemoryPerBlock, every_gpu::shared_per_block},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, gpu.shared_per_block_opt_in()},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, gpu.shared_per_multiprocessor},
      {cudaDevAttrReservedSharedMemoryPerBlock, gpu.shared_reserved_per_block()},
      {cudaDevAttrTotalConstantMemory, 64 << 10},
      {cudaDevAttrL2CacheSize, gpu.l2_bytes},
      {cudaDevAttrMaxPersistingL2CacheSize, 0},
      {cudaDevAttrMaxAccessPolicyWindowSize, 0},
      {cudaDevAttrMaxPitch, INT32_MAX},
      {cudaDevAttrTextureAlignment, 512},
      {cudaDevAttrClockRate, 1'980'000},
      {cudaDevAttrMemoryClockRate, 2'619'000},
      {cudaDevAttrGlobalMemoryBusWidth, 5120},
      {cudaDevAttrAsyncEngineCount, 3},
      {cudaDevAttrUnifiedAddressing, 1},
      {cudaDevAttrCanMapHostMemory, 1},
      {cudaDevAttrHostRegisterSupported, 1},
      {cudaDevAttrManagedMemory, 1},
      {cudaDevAttrMemoryPoolsSupported, 1},
      {cudaDevAttrConcurrentKernels, 1},
      {cudaDevAttrCooperativeLaunch, 1},
      {cudaDevAttrStreamPrioritiesSupported, 1},
      {cudaDevAttrClusterLaunch, gpu.has_clusters()},
      {cudaDevAttrPageableMemoryAccess, 0},
      {cudaDevAttrIntegrated, 0},
      {cudaDevAttrComputeMode, cudaComputeModeDefault},
      {cudaDevAttrKernelExecTimeout, 0},
      {cudaDevAttrPciBusId, 0},
      {cudaDevAttrPciDeviceId, 0},
      {cudaDevAttrPciDomainId, 0},
  };
  for (const auto& [name, value] : attributes) {
    if (name == wanted) return value;
  }
  unsupported(
      fmt::format("the emulator does not know device attribute {}; run the plugin on a GPU", int{wanted}));
}

cudaDeviceProp properties(const Gpu& gpu) {
  cudaDeviceProp device{.name = "warpsift PTX emulator"};
  device.totalGlobalMem = Memory::capacity;
  device.major = attribute(gpu, cudaDevAttrComputeCapabilityMajor);
  device.minor = attribute(gpu, cudaDevAttrComputeCapabilityMinor);
  device.multiProcessorCount = gpu.multiprocessors;
  device.warpSize = warp_size;
  device.maxThreadsPerBlock = device.maxThreadsDim[0] = device.maxThreadsDim[1] =
      every_gpu::threads_per_block;
  device.maxThreadsDim[2] = every_gpu::block_depth;
  device.maxGridSize[0] = INT32_MAX;
  device.maxGridSize[1] = device.maxGridSize[2] = every_gpu::grid_height;
  device.maxThreadsPerMultiProcessor = gpu.threads_per_multiprocessor;
  device.maxBlocksPerMultiProcessor = gpu.blocks_per_multiprocessor;
  device.regsPerBlock = device.regsPerMultiprocessor = every_gpu::registers_per_multiprocessor;
  device.sharedMemPerBlock = every_gpu::shared_per_block;
  device.sharedMemPerBlockOptin = gpu.shared_per_block_opt_in();
  device.sharedMemPerMultiprocessor = gpu.shared_per_multiprocessor;
  device.reservedSharedMemPerBlock = gpu.shared_reserved_per_block();
  device.totalConstMem = attribute(gpu, cudaDevAttrTotalConstantMemory);
  device.l2CacheSize = attribute(gpu, cudaDevAttrL2CacheSize);
  device.memPitch = attribute(gpu, cudaDevAttrMaxPitch);
  device.textureAlignment = attribute(gpu, cudaDevAttrTextureAlignment);
  device.memoryBusWidth = attribute(gpu, cudaDevAttrGlobalMemoryBusWidth);
  device.asyncEngineCount = attribute(gpu, cudaDevAttrAsyncEngineCount);
  device.clusterLaunch = attribute(gpu, cudaDevAttrClusterLaunch);
  device.unifiedAddressing = device.canMapHostMemory = device.hostRegisterSupported = device.managedMemory =
      1;
  device.memoryPoolsSupported = device.concurrentKernels = device.cooperativeLaunch =
      device.streamPrioritiesSupported = 1;
  return device;
}

void check_device(int device) { require(device == 0, cudaErrorInvalidDevice); }

/// As on a GPU, asking about the device works after a kernel has faulted. torch does so in destructors.
template <class Body>
cudaError_t query(Body body) {
  const cudaError_t before = last_error();
  bool answered = false;
  const cudaError_t result = api([&](Runtime& runtime) {
    body(runtime);
    answered = true;
  });
  if (!answered) return result;
  last_error() = before;
  return cudaSuccess;
}

cudaError_t give(int* result, int value) {
  return query([&](Runtime&) { output(result) = value; });
}

}  // namespace

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) { return give(count, 1); }

cudaError_t cudaGetDevice(int* device) { return give(device, 0); }

cudaError_t cudaStreamGetDevice(cudaStream_t /*stream*/, int* device) { return give(device, 0); }

cudaError_t cudaDriverGetVersion(int* version) { return give(version, CUDART_VERSION); }

cudaError_t cudaRuntimeGetVersion(int* version) { return give(version, CUDART_VERSION); }

cudaError_t cudaSetDevice(int device) {
  return query([&](Runtime&) { check_device(device); });
}

cudaError_t cudaSetDeviceFlags(unsigned /*flags*/) { return cudaSetDevice(0); }

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr name, int device) {
  return query([&](Runtime& runtime) {
    check_device(device);
    output(value) = attribute(runtime.registry.gpu(), name);
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* result, int device) {
  return query([&](Runtime& runtime) {
    check_device(device);
    output(result) = properties(runtime.registry.gpu());
  });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return query([&](Runtime&) {
    if (least != nullptr) *least = 0;
    if (greatest != nullptr) *greatest = -5;
  });
}

}  // extern "C"
