// A plugin that copies its logits. Its launcher also checks the calls whose structs differ in CUDA 12.
//
// The variable MISTAKE puts in a bug: "negate" changes the values, and "launch" asks for too many threads and
// does not look at the error.
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <warpsift/plugin.hpp>

namespace {

using warpsift::plugin::require;

__global__ void copy_kernel(const float* from, float* to, int64_t count, float sign) {
  for (int64_t i = threadIdx.x; i < count; i += blockDim.x) to[i] = sign * from[i];
}

void expect(bool holds, const std::string& what) {
  if (!holds) throw std::runtime_error("the runtime is wrong about " + what);
}

void check_properties() {
  cudaDeviceProp properties{};
  require(cudaGetDeviceProperties(&properties, 0));
  const auto same = [](auto property, cudaDeviceAttr name) {
    int attribute = 0;
    require(cudaDeviceGetAttribute(&attribute, name, 0));
    expect(static_cast<int>(property) == attribute, "attribute " + std::to_string(name));
  };
  same(properties.maxGridSize[2], cudaDevAttrMaxGridDimZ);
  same(properties.major, cudaDevAttrComputeCapabilityMajor);
  same(properties.multiProcessorCount, cudaDevAttrMultiProcessorCount);
  same(properties.canMapHostMemory, cudaDevAttrCanMapHostMemory);
  same(properties.asyncEngineCount, cudaDevAttrAsyncEngineCount);
  same(properties.l2CacheSize, cudaDevAttrL2CacheSize);
  same(properties.sharedMemPerMultiprocessor, cudaDevAttrMaxSharedMemoryPerMultiprocessor);
  same(properties.cooperativeLaunch, cudaDevAttrCooperativeLaunch);
  same(properties.sharedMemPerBlockOptin, cudaDevAttrMaxSharedMemoryPerBlockOptin);
  same(properties.clusterLaunch, cudaDevAttrClusterLaunch);
#if CUDART_VERSION < 13000
  same(properties.clockRate, cudaDevAttrClockRate);
  same(properties.memoryClockRate, cudaDevAttrMemoryClockRate);
#endif
}

void check_pointer(const void* pointer) {
  struct {
    cudaPointerAttributes attributes;
    int after = 1;
  } guarded;
  require(cudaPointerGetAttributes(&guarded.attributes, pointer));
  expect(guarded.attributes.type == cudaMemoryTypeDevice && guarded.after == 1, "a pointer");
}

void copy(const warpsift::plugin::Call& call) {
  int version = 0;
  require(cudaRuntimeGetVersion(&version));
  expect(version / 1000 == CUDART_VERSION / 1000, "its version");
  check_properties();
  const auto logits = call["logits"];
  check_pointer(logits.data<float>());

  const char* const variable = std::getenv("MISTAKE");
  const std::string mistake = variable != nullptr ? variable : "";
  copy_kernel<<<1, mistake == "launch" ? 2048 : 64, 0, call.stream()>>>(
      logits.data<float>(), call["out"].data<float>(), logits.size(0) * logits.size(1),
      mistake == "negate" ? -1.0F : 1.0F);
}

}  // namespace

WARPSIFT_PLUGIN({"copy", "sampler.filter", R"({"capturable": true})", copy})
