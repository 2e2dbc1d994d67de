// A copy of float32 logits, bound in each of the ways that warpsift.extension knows.
#include <cstdint>

namespace {

__global__ void copy_kernel(const float* from, float* to, int64_t count) {
  for (int64_t i = threadIdx.x; i < count; i += blockDim.x) to[i] = from[i];
}

}  // namespace

void launch_copy(const void* from, void* to, int64_t count, cudaStream_t stream) {
  copy_kernel<<<1, 64, 0, stream>>>(static_cast<const float*>(from), static_cast<float*>(to), count);
}
