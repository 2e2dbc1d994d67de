// Correct kernels that use what CUDA C++ offers.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>

#include <cstdio>

#include "tests/emulator/plugins/exported.cuh"

KERNEL add(int* values, int amount) { values[blockIdx.x * blockDim.x + threadIdx.x] += amount; }

EXPORTED __global__ void __launch_bounds__(64) bounded() {}

KERNEL positions(int* out) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  out[block * blockDim.x * blockDim.y * blockDim.z + thread] = 1000 * block + lane;
}

KERNEL shuffles(int* out, int width) {
  const int lane = threadIdx.x;
  out[lane] = __shfl_up_sync(whole_warp, lane, 3, width);
  out[32 + lane] = __shfl_down_sync(whole_warp, lane, 3, width);
  out[64 + lane] = __shfl_xor_sync(whole_warp, lane, 5, width);
  out[96 + lane] = __shfl_sync(whole_warp, lane, 7 * lane, width);
}

/// Each half of the warp votes by itself.
KERNEL votes(unsigned* out) {
  const int lane = threadIdx.x;
  const unsigned half = lane < 16 ? 0xffff : 0xffff0000;
  out[lane] = __ballot_sync(half, lane % 3 == 0);
  out[32 + lane] = __all_sync(half, lane < 20) + 2 * __any_sync(half, lane == 31);
  out[64 + lane] = __match_any_sync(half, static_cast<unsigned long long>(lane % 4) << 40);
  out[96 + lane] = __reduce_add_sync(half, lane);
  out[128 + lane] = __reduce_min_sync(half, -lane);
}

KERNEL shuffle_in_both_branches(int* out) {
  const int lane = threadIdx.x;
  if (lane % 2 == 0) {
    out[lane] = __shfl_xor_sync(whole_warp, 100 + lane, 1);
  } else {
    atomicAdd(&out[32], 1);
    atomicExch(&out[lane], __shfl_xor_sync(whole_warp, 200 + lane, 1));
  }
}

/// Lanes leave a loop at different times, and one path skips most of its body.
KERNEL collatz(unsigned* steps, unsigned* active_after) {
  unsigned count = 0;
  for (unsigned n = threadIdx.x + 1; n != 1; ++count) {
    if (n % 2 == 0) {
      n /= 2;
      continue;
    }
    n = 3 * n + 1;
    atomicAdd(&steps[32], 1);
  }
  steps[threadIdx.x] = count;
  active_after[threadIdx.x] = __activemask();
}

KERNEL barrier_votes(int* out, int staying) {
  if (threadIdx.x >= staying) return;
  const int count = __syncthreads_count(threadIdx.x % 3 == 0);
  const int some = __syncthreads_or(threadIdx.x == 70);
  const int all = __syncthreads_and(threadIdx.x != 70);
  out[threadIdx.x] = 100 * count + 10 * (some != 0) + (all != 0);
}

/// Warp 0 hands values to warp 1 through named barriers, while other warps take no part.
KERNEL producer_consumer(int* out, int rounds) {
  __shared__ int slots[32];
  const int lane = threadIdx.x % 32;
  int sum = 0;
  for (int round = 0; round < rounds && threadIdx.x < 64; ++round) {
    if (threadIdx.x < 32) {
      slots[lane] = round * lane;
      asm volatile("bar.arrive 1, 64;" ::: "memory");
      asm volatile("bar.sync 2, 64;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      sum += slots[31 - lane];
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
  __syncthreads();
  if (threadIdx.x / 32 == 1) out[lane] = sum;
}

/// Every thread takes one lock in turn, so lanes spin while another lane of their warp holds it.
KERNEL locked_count(int* out) {
  __shared__ int lock, count;
  if (threadIdx.x == 0) lock = count = 0;
  __syncthreads();
  while (atomicCAS(&lock, 0, 1) != 0) {
  }
  __threadfence_block();
  ++count;
  __threadfence_block();
  atomicExch(&lock, 0);
  __syncthreads();
  *out = count;
}

/// Block i waits for block i + 1.
KERNEL relay(volatile int* baton) {
  const int turn = gridDim.x - 1 - blockIdx.x;
  if (threadIdx.x == 0) {
    while (*baton != turn) {
    }
    *baton = turn + 1;
  }
  __syncthreads();
}

/// Each block waits for all the others, in a loop that has a barrier.
KERNEL wait_at_barriers(int* arrivals) {
  if (threadIdx.x == 0) atomicAdd(arrivals, 1);
  while (__syncthreads_or(threadIdx.x == 0 && atomicAdd(arrivals, 0) < static_cast<int>(gridDim.x)) != 0) {
  }
}

KERNEL relay_without_volatile(int* baton) {
  const int turn = gridDim.x - 1 - blockIdx.x;
  int seen = 0;
  do {
    asm volatile("ld.global.cg.s32 %0, [%1];" : "=r"(seen) : "l"(baton) : "memory");
  } while (seen < turn);
  __syncthreads();
  if (threadIdx.x == 0) atomicAdd(baton, 1);
}

KERNEL arrival_order(int* order, int* count) {
  if (threadIdx.x % 32 == 0) order[atomicAdd(count, 1)] = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
}

KERNEL atomics(int* integers, float* sum, __half2* halves) {
  const int thread = threadIdx.x;
  atomicMin(&integers[0], 5 - thread);
  atomicMax(reinterpret_cast<unsigned*>(&integers[1]), static_cast<unsigned>(5 - thread));
  atomicInc(reinterpret_cast<unsigned*>(&integers[2]), 9);
  atomicDec(reinterpret_cast<unsigned*>(&integers[3]), 9);
  atomicXor(&integers[4], thread + 1);
  atomicAdd(sum, 0.25F);
  atomicAdd(halves, __floats2half2_rn(1, -0.5F));
}

struct Pair {
  char small;
  double large;
};

__noinline__ __device__ Pair step(Pair pair, const int* table, int index) {
  if (index < 0) return pair;
  return {static_cast<char>(pair.small + 1), pair.large + table[index]};
}

/// One function reads local, shared and global memory through generic pointers.
KERNEL calls(double* out, const int* global_table, Pair start) {
  __shared__ int shared_table[8];
  int local_table[8];
  for (int i = 0; i < 8; ++i) local_table[i] = threadIdx.x * global_table[i];
  if (threadIdx.x < 8) shared_table[threadIdx.x] = 1000 * threadIdx.x;
  __syncthreads();
  const int* tables[] = {local_table, shared_table, global_table};
  const Pair pair = step(step(start, tables[threadIdx.x % 3], threadIdx.x % 8), nullptr, -1);
  out[threadIdx.x] = pair.small * pair.large;
}

__constant__ int factors[4] = {2, 3, 5, 7};
__device__ int total = 100;
__device__ int* total_pointer = &total;

KERNEL use_symbols() { atomicAdd(total_pointer, factors[threadIdx.x]); }
EXPORTED const void* factors_symbol() { return factors; }
EXPORTED const void* total_symbol() { return &total; }

KERNEL library_math(const float* in, float* out) {
  const float x = in[threadIdx.x];
  float* results = out + 8 * threadIdx.x;
  results[0] = expf(x);
  results[1] = logf(x);
  results[2] = powf(x, 1.7F);
  results[3] = sinf(1e6F * x);
  results[4] = static_cast<float>(exp(static_cast<double>(x)));
  results[5] = __half2float(hexp(__float2half(x)));
  results[6] = __high2float(__h2div(__floats2half2_rn(0, 1), __float2half2_rn(x)));
  results[7] = __bfloat162float(__float2bfloat16(x) * __float2bfloat16(3));
}

/// The last thread reads only 4 of its 16 bytes, and gets zeros for the rest.
KERNEL async_copy(const int4* in, int4* out) {
  __shared__ int4 staged[32];
  __pipeline_memcpy_async(&staged[threadIdx.x], &in[threadIdx.x], 16, threadIdx.x == 31 ? 12 : 0);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  out[threadIdx.x] = staged[31 - threadIdx.x];
}

KERNEL greet(long long big) {
  printf("%s %03d %5.2f %lld %c%%\n", "thread", threadIdx.x + 7, 2.5F, big, 'x');
}

KERNEL read_fresh_shared(int* out) {
  extern __shared__ int fresh[];
  out[threadIdx.x] = fresh[threadIdx.x];
}

KERNEL touch(char* bytes, size_t offset) { bytes[offset] += 1; }
