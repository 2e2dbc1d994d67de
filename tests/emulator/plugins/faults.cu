// Kernels that are right if `broken` is 0 and have one defect if it is 1. Each gets 64 ints and 64 threads.
#undef NDEBUG
#include <cassert>

#include "tests/emulator/plugins/exported.cuh"

KERNEL global_overrun(int* data, int broken) { data[threadIdx.x + broken] = 1; }

KERNEL global_underrun(int* data, int broken) { atomicAdd(&data[static_cast<int>(threadIdx.x) - broken], 1); }

KERNEL null_read(int* data, int broken) { *data = (broken ? nullptr : static_cast<volatile int*>(data))[3]; }

KERNEL shared_overrun(int* data, int broken) {
  __shared__ int first[64], second[64];
  first[threadIdx.x] = second[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = first[threadIdx.x + broken] + second[63 - threadIdx.x];
}

KERNEL dynamic_shared_overrun(int* /*data*/, int broken) {
  extern __shared__ int dynamic[];
  dynamic[threadIdx.x + broken] = 1;
}

KERNEL local_overrun(int* data, int broken) {
  int table[8];
  for (int i = 0; i < 8; ++i) table[i] = data[i];
  data[8 + threadIdx.x % 32] = table[threadIdx.x % 8 + broken];
}

KERNEL misaligned_vector(int* data, int broken) {
  reinterpret_cast<int4*>(data + broken)[threadIdx.x % 8] = {};
}

KERNEL read_after_write(int* data, int broken) {
  __shared__ int values[64];
  values[threadIdx.x] = threadIdx.x;
  if (!broken) __syncthreads();
  data[threadIdx.x] = values[63 - threadIdx.x];
}

KERNEL write_after_broadcast(int* data, int broken) {
  __shared__ int value;
  for (int round = 0; round < 2; ++round) {
    if (threadIdx.x == 0) value = round;
    __syncthreads();
    data[threadIdx.x] += value;
    if (!broken) __syncthreads();
  }
}

KERNEL lanes_exchange(int* data, int broken) {
  __shared__ int values[64];
  values[threadIdx.x] = threadIdx.x;
  if (!broken) __syncwarp();
  data[threadIdx.x] = values[threadIdx.x ^ 1];
}

KERNEL many_writers(int* data, int broken) {
  __shared__ int flag;
  flag = 1 + broken * threadIdx.x;
  __syncthreads();
  data[threadIdx.x] = flag;
}

KERNEL neighbouring_bytes(int* data, int broken) {
  __shared__ char bytes[64];
  bytes[threadIdx.x >> broken] = static_cast<char>(threadIdx.x);
  __syncthreads();
  data[threadIdx.x] = bytes[63 - threadIdx.x];
}

KERNEL count_before_clearing(int* data, int broken) {
  __shared__ int bins[64];
  bins[threadIdx.x] = 0;
  if (!broken) __syncthreads();
  atomicAdd(&bins[63 - threadIdx.x], 1);
  __syncthreads();
  data[threadIdx.x] = bins[threadIdx.x];
}

/// nvcc loads the three values as a vector of four.
KERNEL widened_load(int* data, int broken) {
  __shared__ __align__(16) int three[3];
  if (threadIdx.x < 3) three[threadIdx.x] = threadIdx.x;
  __syncthreads();
  const auto* values = static_cast<const int*>(__builtin_assume_aligned(three + broken, 16));
  data[threadIdx.x] = values[0] + values[1] + values[2];
}

/// nvcc makes every thread load `value`, twice, though only one needs it.
KERNEL speculated_loads(int* data, int broken) {
  __shared__ int value;
  if (threadIdx.x == 0) value = data[0] + 1;
  __syncthreads();
  int own = 7;
  if (threadIdx.x == 0) own = value + 1;
  data[threadIdx.x] = own;
  __syncwarp();
  if (threadIdx.x <= broken && value > 0) value -= 1 + threadIdx.x;
}

KERNEL barrier_in_uneven_loop(int* data, int broken) {
#pragma unroll 1
  for (unsigned i = threadIdx.x; i < 128 + broken; i += 64) __syncthreads();
  data[threadIdx.x] = 0;
  __syncthreads();
}

KERNEL shuffle_without_all_lanes(int* data, int broken) {
  if (threadIdx.x < 8) data[threadIdx.x] = __shfl_xor_sync(broken ? whole_warp : 0xff, threadIdx.x, 1);
  __syncthreads();
}

KERNEL different_barriers(int* /*data*/, int broken) {
  asm volatile("bar.sync %0, 64;" ::"r"(1 + threadIdx.x / 32 * broken));
}

KERNEL endless_search(int* data, int broken) {
  float low = broken ? -INFINITY : 0;
  float high = 1;
  while (high - low > 1e-3F) ((low + high) / 2 < 0.3F ? low : high) = (low + high) / 2;
  data[threadIdx.x] = __float_as_int(low);
}

KERNEL flag_never_set(int* data, int broken) {
  volatile int* flag = data;
  if (threadIdx.x == 63 && !broken) *flag = 1;
  while (*flag == 0) {
  }
}

KERNEL failed_assertion(int* /*data*/, int broken) { assert(threadIdx.x + broken < 64); }

KERNEL trap(int* /*data*/, int broken) {
  if (broken) __trap();
}

KERNEL video_instruction(int* data, int broken) {
  if (broken) asm volatile("vshl.u32.u32.u32.clamp %0, %0, %0;" : "+r"(data[threadIdx.x]));
}

__noinline__ __device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

KERNEL recursion(int* data, int broken) { data[threadIdx.x] = fibonacci(1 + broken); }
