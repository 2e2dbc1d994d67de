// The runtime calls that launch kernels and ask about them.
#include <cstring>

#include "emulator/runtime/device.hpp"
#include "emulator/runtime/runtime.hpp"

using namespace warpsift::emulator;

namespace {

/// The values of `<<<...>>>`. They form a stack, because a launch's arguments may launch other kernels.
std::vector<cudaLaunchConfig_t>& pending_configurations() {
  thread_local std::vector<cudaLaunchConfig_t> stack;
  return stack;
}

int occupancy(const Kernel& kernel, uint64_t threads, size_t dynamic_shared_bytes) {
  const bool fits = threads <= static_cast<uint64_t>(kernel.max_threads()) &&
                    dynamic_shared_bytes <= static_cast<size_t>(kernel.max_dynamic_shared_bytes());
  return fits ? kernel.gpu.occupancy(threads, kernel.program->static_shared_bytes + dynamic_shared_bytes) : 0;
}

void check_limits(Dim3 grid, Dim3 block) {
  const bool grid_fits =
      grid.x <= INT32_MAX && grid.y <= every_gpu::grid_height && grid.z <= every_gpu::grid_height;
  const bool block_fits = block.x <= every_gpu::threads_per_block &&
                          block.y <= every_gpu::threads_per_block && block.z <= every_gpu::block_depth &&
                          block.volume() <= every_gpu::threads_per_block;
  require(grid_fits && block_fits && grid.volume() > 0 && block.volume() > 0, cudaErrorInvalidConfiguration);
}

/// The workspace that cooperative groups expect behind grid.sync(): its size and a counter.
struct GridBarrier {
  explicit GridBarrier(Memory& owner) : memory(owner), pointer(owner.allocate(bytes, Region::variable)) {
    if (pointer == nullptr) throw std::bad_alloc();
    std::memset(pointer, 0, bytes);
  }
  GridBarrier(const GridBarrier&) = delete;
  GridBarrier& operator=(const GridBarrier&) = delete;
  ~GridBarrier() { memory.release(pointer, Region::variable); }

  static constexpr size_t bytes = 8;
  Memory& memory;
  void* pointer;
};

const cudaLaunchAttributeValue* find_attribute(const cudaLaunchConfig_t& config, cudaLaunchAttributeID id) {
  for (const cudaLaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    if (attribute.id == id) return &attribute.val;
  }
  return nullptr;
}

/// The shape of a launch, if the device can run it.
Launch shape_of(const Kernel& kernel, const cudaLaunchConfig_t& config) {
  const auto [x, y, z] = kernel.entity.function->cluster;
  Launch launch{.program = kernel.program,
                .grid = {config.gridDim.x, config.gridDim.y, config.gridDim.z},
                .block = {config.blockDim.x, config.blockDim.y, config.blockDim.z},
                .cluster = {x, y, z},
                .dynamic_shared_bytes = static_cast<uint32_t>(config.dynamicSmemBytes)};
  if (const auto* value = find_attribute(config, cudaLaunchAttributeClusterDimension)) {
    launch.cluster = {value->clusterDim.x, value->clusterDim.y, value->clusterDim.z};
  }
  check_limits(launch.grid, launch.block);
  const uint64_t cluster_blocks = launch.cluster.volume();
  require(cluster_blocks > 0 && cluster_blocks <= static_cast<uint64_t>(kernel.max_cluster_blocks()) &&
              launch.clusters().volume() * cluster_blocks == launch.grid.volume(),
          cudaErrorInvalidClusterSize);
  launch.multiprocessors = kernel.gpu.multiprocessors;
  launch.resident_clusters = kernel.gpu.multiprocessors *
                             occupancy(kernel, launch.block.volume(), config.dynamicSmemBytes) /
                             cluster_blocks;
  return launch;
}

void note_limits(ComparisonLog& log, const Kernel& kernel, const Launch& launch) {
  // For coverage, a kernel's instructions are numbered upwards from its hash.
  uint64_t site = kernel.program->name_hash;
  const auto blocks = static_cast<int64_t>(launch.clusters().volume());
  log.note(--site, blocks, launch.multiprocessors);
  log.note(--site, blocks, launch.resident_clusters);
  log.note(--site, launch.grid.y, every_gpu::grid_height);
  log.note(--site, launch.grid.z, every_gpu::grid_height);
  log.note(--site, launch.dynamic_shared_bytes, kernel.max_dynamic_shared_bytes());
}

void launch(Runtime& runtime, const void* function, const cudaLaunchConfig_t& config, void** arguments) {
  const Kernel kernel = runtime.registry.kernel(function);
  if (runtime.launch_listener != nullptr) {
    const std::array grid{config.gridDim.x, config.gridDim.y, config.gridDim.z};
    const std::array block{config.blockDim.x, config.blockDim.y, config.blockDim.z};
    runtime.launch_listener(runtime.launch_context, kernel.entity.name.c_str(), grid.data(), block.data(),
                            config.dynamicSmemBytes);
  }
  Launch launch = shape_of(kernel, config);
  if (ComparisonLog* const log = runtime.machine.settings.comparisons) note_limits(*log, kernel, launch);
  require(launch.resident_clusters > 0);
  const auto* cooperation = find_attribute(config, cudaLaunchAttributeCooperative);
  const bool cooperative = cooperation != nullptr && cooperation->cooperative != 0;
  require(!cooperative || launch.clusters().volume() <= launch.resident_clusters,
          cudaErrorCooperativeLaunchTooLarge);

  const auto* overlap = find_attribute(config, cudaLaunchAttributeProgrammaticStreamSerialization);
  launch.stores_copies = kernel.entity.stores_copies;
  launch.dependent = overlap != nullptr && overlap->programmaticStreamSerializationAllowed != 0;
  launch.stream = config.stream;

  require(arguments != nullptr || kernel.program->parameters.empty());
  launch.arguments.resize(kernel.program->parameter_bytes);
  for (const Parameter& parameter : kernel.program->parameters) {
    std::memcpy(launch.arguments.data() + parameter.offset, *arguments++, parameter.bytes);
  }
  std::shared_ptr<GridBarrier> barrier;
  if (cooperative) {
    barrier = std::make_shared<GridBarrier>(runtime.machine.memory);
    launch.grid_barrier = reinterpret_cast<uintptr_t>(barrier->pointer);
  }
  runtime.enqueue(config.stream,
                  [&runtime, launch = std::move(launch), barrier] { runtime.machine.run(launch); });
}

}  // namespace

extern "C" {

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function, void** arguments) {
  return api([&](Runtime& runtime) { launch(runtime, function, output(config), arguments); });
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  const cudaLaunchConfig_t config{grid, block, shared_bytes, stream, nullptr, 0};
  return cudaLaunchKernelExC(&config, function, arguments);
}

cudaError_t cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  cudaLaunchAttribute attribute{.id = cudaLaunchAttributeCooperative};
  attribute.val.cooperative = 1;
  const cudaLaunchConfig_t config{grid, block, shared_bytes, stream, &attribute, 1};
  return cudaLaunchKernelExC(&config, function, arguments);
}

// A kernel's handle is the address of its host stub.
cudaError_t cudaGetKernel(cudaKernel_t* kernel, const void* function) {
  return api([&](Runtime&) { output(kernel) = static_cast<cudaKernel_t>(const_cast<void*>(function)); });
}

cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* function) {
  return cudaGetKernel(kernel, function);
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  pending_configurations().push_back({grid, block, shared_bytes, stream, nullptr, 0});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, void* stream) {
  if (pending_configurations().empty()) return last_error() = cudaErrorMissingConfiguration;
  const cudaLaunchConfig_t config = pending_configurations().back();
  pending_configurations().pop_back();
  *grid = config.gridDim;
  *block = config.blockDim;
  *shared_bytes = config.dynamicSmemBytes;
  *static_cast<cudaStream_t*>(stream) = config.stream;
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* function) {
  return api([&](Runtime& runtime) {
    const Kernel kernel = runtime.registry.kernel(function);
    output(attributes) = {
        .sharedSizeBytes = kernel.program->static_shared_bytes,
        .localSizeBytes = kernel.program->local_bytes,
        .maxThreadsPerBlock = kernel.max_threads(),
        .numRegs = every_gpu::registers_per_multiprocessor / kernel.gpu.threads_per_multiprocessor,
        .ptxVersion = static_cast<int>(kernel.architecture()),
        .binaryVersion = static_cast<int>(kernel.gpu.architecture),
        .maxDynamicSharedSizeBytes = kernel.max_dynamic_shared_bytes(),
        .preferredShmemCarveout = cudaSharedmemCarveoutDefault,
    };
  });
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  return api([&](Runtime& runtime) {
    const Kernel kernel = runtime.registry.kernel(function);
    if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) {
      require(value >= 0 && value <= kernel.gpu.shared_per_block_opt_in() -
                                         static_cast<int>(kernel.program->static_shared_bytes));
      kernel.entity.max_dynamic_shared_bytes = value;
    } else if (attribute == cudaFuncAttributeNonPortableClusterSizeAllowed) {
      kernel.entity.large_clusters = value != 0;
    } else if (attribute >= cudaFuncAttributeRequiredClusterWidth &&
               attribute <= cudaFuncAttributeRequiredClusterDepth) {
      unsupported(
          "the emulator takes a cluster's size from the launch or from __cluster_dims__, not from "
          "cudaFuncSetAttribute");
    }
  });
}

cudaError_t cudaFuncSetCacheConfig(const void* function, cudaFuncCache /*preference*/) {
  return api([&](Runtime& runtime) { runtime.registry.kernel(function); });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads,
                                                          size_t shared_bytes) {
  return api([&](Runtime& runtime) {
    require(threads > 0);
    output(blocks) = occupancy(runtime.registry.kernel(function), threads, shared_bytes);
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
}

cudaError_t cudaOccupancyMaxPotentialClusterSize(int* blocks, const void* function,
                                                 const cudaLaunchConfig_t* /*config*/) {
  return api([&](Runtime& runtime) {
    const Kernel kernel = runtime.registry.kernel(function);
    // Older PTX has no cluster instructions, so a launcher must not be led to count on them.
    output(blocks) = Gpu::of(kernel.architecture()).has_clusters() ? kernel.max_cluster_blocks() : 1;
  });
}

cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, const void* function,
                                           const cudaLaunchConfig_t* config) {
  return api([&](Runtime& runtime) {
    output(clusters) =
        static_cast<int>(shape_of(runtime.registry.kernel(function), output(config)).resident_clusters);
  });
}

}  // extern "C"
