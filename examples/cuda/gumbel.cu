// The kernel under test, which knows nothing of warpsift. It uses CUB, cuRAND and inline PTX.
#include <curand_kernel.h>

#include <cmath>
#include <cstdint>
#include <cub/block/block_reduce.cuh>

constexpr int threads = 128;

__device__ float fast_log(float x) {
  float log2;
  asm("lg2.approx.f32 %0, %1;" : "=f"(log2) : "f"(x));
  return log2 * 0.69314718F;
}

/// A block draws from its row: the largest logit wins, after each has had Gumbel noise added.
__global__ void gumbel_kernel(const float* logits, const int64_t* seeds, int* tokens, int vocab) {
  using Candidate = cub::KeyValuePair<int, float>;
  using Reduce = cub::BlockReduce<Candidate, threads>;
  __shared__ Reduce::TempStorage storage;
  const size_t row = blockIdx.x;
  curandStatePhilox4_32_10_t random;
  curand_init(seeds[row], threadIdx.x, 0, &random);
  Candidate best(0, -INFINITY);
  for (int i = threadIdx.x; i < vocab; i += threads) {
    const float exponential = -log1pf(-fminf(curand_uniform(&random), 0x1.fffffep-1F));
    best = cub::ArgMax()(best, Candidate(i, logits[row * vocab + i] - fast_log(exponential)));
  }
  best = Reduce(storage).Reduce(best, cub::ArgMax());
  if (threadIdx.x == 0) tokens[row] = best.key;
}

cudaError_t gumbel_sample(const float* logits, const int64_t* seeds, int* tokens, int rows, int vocab,
                          cudaStream_t stream) {
  gumbel_kernel<<<rows, threads, 0, stream>>>(logits, seeds, tokens, vocab);
  return cudaGetLastError();
}
