// The runtime calls that describe the device.
#include <fmt/format.h>

#include "emulator/runtime/device.hpp"
#include "emulator/runtime/runtime.hpp"

using namespace warpsift::emulator;

namespace {

constexpr std::pair<cudaDeviceAttr, int> attributes[] = {
    {cudaDevAttrComputeCapabilityMajor, h100::architecture / 10},
    {cudaDevAttrComputeCapabilityMinor, h100::architecture % 10},
    {cudaDevAttrMultiProcessorCount, h100::multiprocessors},
    {cudaDevAttrWarpSize, warp_size},
    {cudaDevAttrMaxThreadsPerBlock, h100::threads_per_block},
    {cudaDevAttrMaxBlockDimX, h100::threads_per_block},
    {cudaDevAttrMaxBlockDimY, h100::threads_per_block},
    {cudaDevAttrMaxBlockDimZ, h100::block_depth},
    {cudaDevAttrMaxGridDimX, INT32_MAX},
    {cudaDevAttrMaxGridDimY, h100::grid_height},
    {cudaDevAttrMaxGridDimZ, h100::grid_height},
    {cudaDevAttrMaxThreadsPerMultiProcessor, h100::threads_per_multiprocessor},
    {cudaDevAttrMaxBlocksPerMultiprocessor, h100::blocks_per_multiprocessor},
    {cudaDevAttrMaxRegistersPerBlock, h100::registers_per_multiprocessor},
    {cudaDevAttrMaxRegistersPerMultiprocessor, h100::registers_per_multiprocessor},
    {cudaDevAttrMaxSharedMemoryPerBlock, h100::shared_per_block},
    {cudaDevAttrMaxSharedMemoryPerBlockOptin, h100::shared_per_block_opt_in},
    {cudaDevAttrMaxSharedMemoryPerMultiprocessor, h100::shared_per_multiprocessor},
    {cudaDevAttrReservedSharedMemoryPerBlock, h100::shared_reserved_per_block},
    {cudaDevAttrTotalConstantMemory, 64 << 10},
    {cudaDevAttrL2CacheSize, 50 << 20},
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
    {cudaDevAttrClusterLaunch, 1},
    {cudaDevAttrPageableMemoryAccess, 0},
    {cudaDevAttrIntegrated, 0},
    {cudaDevAttrComputeMode, cudaComputeModeDefault},
    {cudaDevAttrKernelExecTimeout, 0},
    {cudaDevAttrPciBusId, 0},
    {cudaDevAttrPciDeviceId, 0},
    {cudaDevAttrPciDomainId, 0},
};

int attribute(cudaDeviceAttr wanted) {
  for (const auto& [name, value] : attributes) {
    if (name == wanted) return value;
  }
  unsupported(
      fmt::format("the emulator does not know device attribute {}; run the plugin on a GPU", int{wanted}));
}

cudaDeviceProp properties() {
  cudaDeviceProp device{.name = "warpsift PTX emulator"};
  device.totalGlobalMem = Memory::capacity;
  device.major = attribute(cudaDevAttrComputeCapabilityMajor);
  device.minor = attribute(cudaDevAttrComputeCapabilityMinor);
  device.multiProcessorCount = h100::multiprocessors;
  device.warpSize = warp_size;
  device.maxThreadsPerBlock = device.maxThreadsDim[0] = device.maxThreadsDim[1] = h100::threads_per_block;
  device.maxThreadsDim[2] = h100::block_depth;
  device.maxGridSize[0] = INT32_MAX;
  device.maxGridSize[1] = device.maxGridSize[2] = h100::grid_height;
  device.maxThreadsPerMultiProcessor = h100::threads_per_multiprocessor;
  device.maxBlocksPerMultiProcessor = h100::blocks_per_multiprocessor;
  device.regsPerBlock = device.regsPerMultiprocessor = h100::registers_per_multiprocessor;
  device.sharedMemPerBlock = h100::shared_per_block;
  device.sharedMemPerBlockOptin = h100::shared_per_block_opt_in;
  device.sharedMemPerMultiprocessor = h100::shared_per_multiprocessor;
  device.reservedSharedMemPerBlock = h100::shared_reserved_per_block;
  device.totalConstMem = attribute(cudaDevAttrTotalConstantMemory);
  device.l2CacheSize = attribute(cudaDevAttrL2CacheSize);
  device.memPitch = attribute(cudaDevAttrMaxPitch);
  device.textureAlignment = attribute(cudaDevAttrTextureAlignment);
  device.memoryBusWidth = attribute(cudaDevAttrGlobalMemoryBusWidth);
  device.asyncEngineCount = attribute(cudaDevAttrAsyncEngineCount);
  device.clusterLaunch = 1;
  device.unifiedAddressing = device.canMapHostMemory = device.hostRegisterSupported = device.managedMemory =
      1;
  device.memoryPoolsSupported = device.concurrentKernels = device.cooperativeLaunch =
      device.streamPrioritiesSupported = 1;
  return device;
}

void check_device(int device) { require(device == 0, cudaErrorInvalidDevice); }

cudaError_t give(int* result, int value) {
  return api([&](Runtime&) { output(result) = value; });
}

}  // namespace

extern "C" {

cudaError_t cudaGetDeviceCount(int* count) { return give(count, 1); }

cudaError_t cudaGetDevice(int* device) { return give(device, 0); }

cudaError_t cudaStreamGetDevice(cudaStream_t /*stream*/, int* device) { return give(device, 0); }

cudaError_t cudaDriverGetVersion(int* version) { return give(version, CUDART_VERSION); }

cudaError_t cudaRuntimeGetVersion(int* version) { return give(version, CUDART_VERSION); }

cudaError_t cudaSetDevice(int device) {
  return api([&](Runtime&) { check_device(device); });
}

cudaError_t cudaSetDeviceFlags(unsigned /*flags*/) { return cudaSetDevice(0); }

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr name, int device) {
  return api([&](Runtime&) {
    check_device(device);
    output(value) = attribute(name);
  });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* result, int device) {
  return api([&](Runtime&) {
    check_device(device);
    output(result) = properties();
  });
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return api([&](Runtime&) {
    if (least != nullptr) *least = 0;
    if (greatest != nullptr) *greatest = -5;
  });
}

}  // extern "C"
