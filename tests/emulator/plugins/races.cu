// Kernels that synchronise correctly if `broken` is 0, and lack one step if it is 1. Each gets 1,024 ints of
// zero, and blocks of 64 threads.
#include <cuda/atomic>

#include "tests/emulator/plugins/exported.cuh"

using DeviceFlag = cuda::atomic_ref<int, cuda::thread_scope_device>;
using BlockFlag = cuda::atomic_ref<int, cuda::thread_scope_block>;

__device__ int winner;

KERNEL exchange_across_shuffle(int* data, int broken) {
  __shared__ int cells[64];
  cells[threadIdx.x] = threadIdx.x + 1;
  const int other = __shfl_xor_sync(whole_warp, threadIdx.x, 1);
  if (!broken) __syncwarp();
  data[threadIdx.x] = other + cells[threadIdx.x ^ 1];
}

/// A shuffle waits for the load whose value it takes, and for no other.
KERNEL overwrite_across_shuffle(int* data, int broken) {
  __shared__ int cells[64];
  cells[threadIdx.x] = threadIdx.x + 1;
  __syncthreads();
  int kept = 0;
  if (broken) kept = cells[threadIdx.x ^ 2];
  const int passed = __shfl_xor_sync(whole_warp, cells[threadIdx.x ^ 1], 4);
  asm volatile("" ::: "memory");
  if (broken || threadIdx.x % 2 == 0) cells[threadIdx.x] = -passed;
  __syncthreads();
  data[threadIdx.x] = kept + cells[threadIdx.x];
}

KERNEL sync_of_other_lanes(int* data, int broken) {
  __shared__ int cells[64];
  cells[threadIdx.x] = threadIdx.x + 1;
  __syncwarp(threadIdx.x % 32 < 16 ? 0xffff : 0xffff0000);
  data[threadIdx.x] = cells[threadIdx.x ^ (broken ? 16 : 8)];
}

/// A reduction in the style of pre-Volta code, which assumes that the lanes of a warp run in lockstep.
KERNEL volatile_warp_sum(int* data, int broken) {
  __shared__ volatile int cells[64];
  const unsigned lane = threadIdx.x % 32;
  cells[threadIdx.x] = threadIdx.x + 1;
  __syncwarp();
#pragma unroll
  for (int half = 16; half > 0; half /= 2) {
    if (lane < half) cells[threadIdx.x] = cells[threadIdx.x] + cells[threadIdx.x + half];
    if (!broken) __syncwarp();
  }
  if (lane == 0) data[threadIdx.x] = cells[threadIdx.x];
}

/// Each lane waits for the one before it, and then reads what that one wrote. It has no broken form.
KERNEL volatile_relay(int* data, int /*broken*/) {
  __shared__ volatile int turn;
  __shared__ volatile int total;
  if (threadIdx.x == 0) turn = 0;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  while (turn != threadIdx.x) continue;
  const int sum = total + 1;
  total = sum;
  __threadfence_block();
  turn = sum;
  data[threadIdx.x] = sum;
}

KERNEL barrier_of_other_warps(int* data, int broken) {
  __shared__ int cells[64];
  cells[threadIdx.x] = threadIdx.x + 1;
  asm volatile("bar.sync %0, 32;" ::"r"(1 + threadIdx.x / 32) : "memory");
  data[threadIdx.x] = cells[threadIdx.x ^ (broken ? 32 : 1)];
}

/// A warp that arrives at a barrier without waiting is not ordered after the others.
KERNEL arrival_without_wait(int* data, int broken) {
  __shared__ int cells[64];
  cells[threadIdx.x] = threadIdx.x + 1;
  if (threadIdx.x < 32) {
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
  }
  if (threadIdx.x >= 32 || broken) data[threadIdx.x] = cells[threadIdx.x ^ 32];
}

KERNEL lane_outside_its_mask(int* data, int broken) {
  const unsigned half = threadIdx.x % 32 < 16 || broken ? 0xffff : 0xffff0000;
  data[threadIdx.x] = __shfl_xor_sync(half, threadIdx.x, 1);
}

KERNEL masks_that_differ(int* data, int broken) {
  data[threadIdx.x] = __ballot_sync(threadIdx.x % 32 >= 16 && broken ? 0xffff0000 : whole_warp, 1);
}

template <int alignment>
__device__ void store_vectors(int* data) {
  __shared__ __align__(alignment) int cells[257];
  reinterpret_cast<int4*>(cells)[threadIdx.x] = make_int4(1, 2, 3, threadIdx.x);
  __syncthreads();
  data[threadIdx.x] = cells[threadIdx.x];
}

KERNEL undeclared_alignment(int* data, int broken) {
  broken ? store_vectors<4>(data) : store_vectors<16>(data);
}

KERNEL count_read_early(int* data, int broken) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  atomicAdd(&count, 1 + threadIdx.x);
  if (!broken) __syncthreads();
  data[threadIdx.x] = count;
}

KERNEL warps_exchange_in_global(int* data, int broken) {
  data[threadIdx.x] = threadIdx.x + 1;
  if (!broken) __syncthreads();
  data[64 + threadIdx.x] = data[threadIdx.x ^ 32];
}

/// Both warps load a value that the first replaces. That is a race only if the second uses it.
KERNEL unused_racing_load(int* data, int broken) {
  int value = 0;
  asm volatile("ld.global.s32 %0, [%1];" : "=r"(value) : "l"(data + threadIdx.x % 32) : "memory");
  if (threadIdx.x < 32 || broken) data[threadIdx.x] = value + 1;
}

KERNEL peek_before_atomic(int* data, int broken) {
  const int own = 64 * blockIdx.x + threadIdx.x;
  if (own > data[0]) atomicMax(data, own);
  if (broken && own == 0) data[0] = -1;
}

KERNEL blocks_write_one_variable(int* /*data*/, int broken) {
  if (threadIdx.x == 0) winner = 1 + broken * blockIdx.x;
}

/// The block that finishes last adds up what all have written.
template <class Release, class Acquire>
__device__ void last_block_sums(int* data, Release release, Acquire acquire) {
  __shared__ bool is_last;
  data[64 + 64 * blockIdx.x + threadIdx.x] = 1 + threadIdx.x;
  release();
  if (threadIdx.x == 0) is_last = atomicAdd(data, 1) == gridDim.x - 1;
  __syncthreads();
  if (!is_last) return;
  int sum = 0;
  for (unsigned block = 0; block < gridDim.x; ++block) sum += acquire(&data[127 + 64 * block - threadIdx.x]);
  data[512 + threadIdx.x] = sum;
}

__device__ int fenced_load(const int* value) {
  __threadfence();
  return *value;
}

__device__ void fence_and_barrier() {
  __threadfence();
  __syncthreads();
}

KERNEL writer_without_barrier(int* data, int broken) {
  last_block_sums(
      data, [=] { broken ? __threadfence() : fence_and_barrier(); }, fenced_load);
}

KERNEL fence_for_one_block(int* data, int broken) {
  const auto release = [=] {
    __syncthreads();
    broken ? __threadfence_block() : __threadfence();
  };
  last_block_sums(data, release, fenced_load);
}

/// As in NVIDIA's samples, an atomic count after a fence is all that the last block needs.
KERNEL count_without_fence(int* data, int broken) {
  last_block_sums(
      data, [=] { broken ? __syncthreads() : fence_and_barrier(); }, [](const int* value) { return *value; });
}

/// Each block waits for the one before, and then reads what the first wrote.
template <class Wait, class Signal>
__device__ void pass_along(int* data, Wait wait, Signal signal) {
  if (threadIdx.x != 0) return;
  int& flag = data[blockIdx.x];
  if (blockIdx.x > 0) wait((&flag)[-1]);
  data[64 + blockIdx.x] = 1 + (blockIdx.x > 0 ? data[64] : 0);
  signal(flag);
}

__device__ void acquire_flag(int& flag) {
  while (DeviceFlag(flag).load(cuda::memory_order_acquire) == 0) {
  }
}

__device__ void release_flag(int& flag) { DeviceFlag(flag).store(1, cuda::memory_order_release); }

KERNEL relaxed_signal(int* data, int broken) {
  pass_along(data, acquire_flag, [=](int& flag) {
    broken ? DeviceFlag(flag).store(1, cuda::memory_order_relaxed) : release_flag(flag);
  });
}

KERNEL signal_for_one_block(int* data, int broken) {
  pass_along(data, acquire_flag, [=](int& flag) {
    broken ? BlockFlag(flag).store(1, cuda::memory_order_release) : release_flag(flag);
  });
}

KERNEL relaxed_wait(int* data, int broken) {
  const auto wait = [=](int& flag) {
    while (DeviceFlag(flag).load(cuda::memory_order_relaxed) == 0) {
    }
    if (!broken) __threadfence();
  };
  pass_along(data, wait, release_flag);
}

/// A load that bypasses the L1 cache needs no fence after the flag.
KERNEL cached_load_after_flag(int* data, int broken) {
  if (threadIdx.x != 0) return;
  if (blockIdx.x == 0) {
    data[64] = 1;
    release_flag(data[0]);
    return;
  }
  while (DeviceFlag(data[0]).load(cuda::memory_order_relaxed) == 0) {
  }
  data[64 + blockIdx.x] = broken ? data[64] : __ldcg(&data[64]);
}

KERNEL lock_without_fence(int* data, int broken) {
  if (threadIdx.x != 0) return;
  while (atomicCAS(data, 0, 1) != 0) {
  }
  __threadfence();
  data[1] += 1;
  if (!broken) __threadfence();
  asm volatile("st.global.s32 [%0], 0;" ::"l"(data) : "memory");
}

__device__ void copy_async(int* to, const int* from) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(to));
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.commit_group;" ::"r"(address), "l"(from)
               : "memory");
}

KERNEL copy_without_wait(int* data, int broken) {
  __shared__ int cells[64];
  copy_async(&cells[threadIdx.x], &data[threadIdx.x]);
  if (!broken) asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
  data[64 + threadIdx.x] = cells[63 - threadIdx.x];
}

KERNEL wait_for_older_group(int* data, int broken) {
  __shared__ int cells[2][64];
  copy_async(&cells[0][threadIdx.x], &data[threadIdx.x]);
  copy_async(&cells[1][threadIdx.x], &data[threadIdx.x]);
  asm volatile("cp.async.wait_group 1;" ::: "memory");
  data[64 + threadIdx.x] = cells[broken][threadIdx.x];
  asm volatile("cp.async.wait_all;" ::: "memory");
}

/// Adds 1 to the first 64 ints, by a bulk copy in each direction.
KERNEL bulk_copy_without_wait(int* data, int broken) {
  __shared__ __align__(16) int cells[64];
  __shared__ long long barrier;
  const auto at = static_cast<unsigned>(__cvta_generic_to_shared(cells));
  const auto bar = static_cast<unsigned>(__cvta_generic_to_shared(&barrier));
  if (threadIdx.x == 0) {
    asm volatile(
        "mbarrier.init.shared.b64 [%1], 1; fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 _, [%1], "
        "256;"
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%2], 256, [%1];" ::"r"(at),
        "r"(bar), "l"(data)
        : "memory");
  }
  __syncthreads();
  for (int over = broken; !over;) {
    asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.b32 %0, 1, 0, p;}"
                 : "=r"(over)
                 : "r"(bar)
                 : "memory");
  }
  cells[threadIdx.x] += 1;
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x != 0) return;
  asm volatile(
      "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;"
      "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(data),
      "r"(at)
      : "memory");
}

KERNEL write_own_index(int* data, int stride) {
  data[threadIdx.x % 32 + blockIdx.x * stride] = 1 + blockIdx.x;
}

/// `wait` is 0 for no wait, 1 for one before the load and 2 for one after it.
KERNEL dependent_copy(int* data, int wait) {
  if (wait == 1) cudaGridDependencySynchronize();
  int value = 0;
  asm volatile("ld.global.s32 %0, [%1];" : "=r"(value) : "l"(data + threadIdx.x) : "memory");
  if (wait == 2) cudaGridDependencySynchronize();
  data[512 + threadIdx.x] = value + 1;
}

KERNEL add_floats(float* sum) { atomicAdd(sum, 1.0F / (1 + threadIdx.x)); }

KERNEL shuffle_from_absent_lane(int* data) {
  if (threadIdx.x < 16) data[threadIdx.x] = __shfl_down_sync(0xffff, 0, 8);
}
