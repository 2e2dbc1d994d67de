// NVIDIA's device libraries, unmodified.
#include <cooperative_groups.h>
#include <curand_kernel.h>

#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_scan.cuh>

#include "tests/emulator/plugins/exported.cuh"

/// Sorts 512 keys with 128 threads, and sums the smallest key of the first 100.
KERNEL block_sort(float* keys, float* sum) {
  using Sort = cub::BlockRadixSort<float, 128, 4>;
  using Reduce = cub::BlockReduce<float, 128>;
  __shared__ Sort::TempStorage sort_storage;
  __shared__ Reduce::TempStorage reduce_storage;
  float own[4];
  for (int i = 0; i < 4; ++i) own[i] = keys[4 * threadIdx.x + i];
  Sort(sort_storage).Sort(own);
  for (int i = 0; i < 4; ++i) keys[4 * threadIdx.x + i] = own[i];
  const float total = Reduce(reduce_storage).Sum(own[0], 100);
  if (threadIdx.x == 0) *sum = total;
}

/// Blocks look back at earlier ones.
EXPORTED cudaError_t device_scan(int* values, int count) {
  size_t bytes = 0;
  void* scratch = nullptr;
  if (const auto error = cub::DeviceScan::InclusiveSum(scratch, bytes, values, values, count)) return error;
  if (const auto error = cudaMallocAsync(&scratch, bytes, nullptr)) return error;
  if (const auto error = cub::DeviceScan::InclusiveSum(scratch, bytes, values, values, count)) return error;
  return cudaFreeAsync(scratch, nullptr);
}

KERNEL philox(uint4* out) {
  curandStatePhilox4_32_10_t state;
  curand_init(out->x, out->y, out->z, &state);
  *out = curand4(&state);
}

KERNEL rotate_across_grid(int* values) {
  const int next = values[(blockIdx.x + 1) % gridDim.x];
  cooperative_groups::this_grid().sync();
  values[blockIdx.x] = next;
}
