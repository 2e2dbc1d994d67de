// A warpsift target for sampler.logprobs. Put your own code in it, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. `warpsift list --op sampler.logprobs` lists the
// arguments.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <warpsift/plugin.hpp>
#include <warpsift/views.cuh>

using warpsift::plugin::Call;
using warpsift::plugin::Ints;
using warpsift::plugin::Rows;
using warpsift::plugin::Tensor;

constexpr int threads = 128;

/// Reduces the values of the block's threads, and returns the result to all of them.
template <class T, class Combine>
__device__ T block_reduce(T value, Combine combine) {
  __shared__ T of_warp[threads / 32];
  for (int lanes = 16; lanes > 0; lanes /= 2) value = combine(value, __shfl_xor_sync(~0U, value, lanes));
  if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = value;
  __syncthreads();
  value = of_warp[0];
  for (int warp = 1; warp < threads / 32; ++warp) value = combine(value, of_warp[warp]);
  __syncthreads();
  return value;
}

/// The greatest key up to `bound` among this thread's tokens, or 0. Keys sort by logit, then by index.
template <class T>
__device__ uint64_t best_up_to(const T* row, int vocab, uint64_t bound) {
  uint64_t best = 0;
  for (unsigned token = threadIdx.x; token < vocab; token += threads) {
    const unsigned bits = __float_as_uint(row[token]);
    const uint64_t key = static_cast<uint64_t>(bits >> 31 ? ~bits : bits | 1U << 31) << 32 | ~token;
    if (key <= bound && key > best) best = key;
  }
  return best;
}

/// A block takes one row's log-sum-exp in a single pass, and then picks its top tokens one at a time.
template <class T>
__global__ void logprobs_kernel(Rows<const T> logits, int vocab, Ints tokens, float* log_probs, Ints ranks,
                                int top_n, Ints top_ids, Rows<float> top_log_probs) {
  const T* const row = logits[blockIdx.x];
  const float chosen = row[tokens(blockIdx.x)];
  float own_peak = -INFINITY, own_sum = 0;
  int ahead = 0;
  for (int token = threadIdx.x; token < vocab; token += threads) {
    const float logit = row[token];
    ahead += logit > chosen;
    if (logit == -INFINITY) continue;
    const float higher = fmaxf(own_peak, logit);
    own_sum = own_sum * expf(own_peak - higher) + expf(logit - higher);
    own_peak = higher;
  }
  const auto add = [](auto a, auto b) { return a + b; };
  const float peak = block_reduce(own_peak, [](float a, float b) { return fmaxf(a, b); });
  const float log_sum = logf(block_reduce(own_sum * expf(own_peak - peak), add));
  const int rank = 1 + block_reduce(ahead, add);
  if (threadIdx.x == 0) {
    if (log_probs) log_probs[blockIdx.x] = chosen - peak - log_sum;
    ranks.set(blockIdx.x, 0, rank);
  }

  uint64_t candidate = top_n > 0 ? best_up_to(row, vocab, UINT64_MAX) : 0;
  for (int place = 0; place < top_n; ++place) {
    if (block_reduce(candidate, [](uint64_t a, uint64_t b) { return a > b ? a : b; }) != candidate) continue;
    const unsigned token = ~candidate;
    top_ids.set(blockIdx.x, place, token);
    top_log_probs[blockIdx.x][place] = static_cast<float>(row[token]) - peak - log_sum;
    candidate = best_up_to(row, vocab, candidate - 1);
  }
}

template <class T>
void launch(const Call& call) {
  const Tensor logits = call["logits"], top_ids = call.find("top_ids");
  logprobs_kernel<T><<<logits.size(0), threads, 0, call.stream()>>>(
      logits, logits.size(1), call["tokens"], call.find("log_probs").data<float>(), call.find("ranks"),
      top_ids ? top_ids.size(1) : 0, top_ids, call.find("top_log_probs"));
}

void logprobs(const Call& call) {
  const Tensor logits = call["logits"];
  if (logits.size(0) == 0) return;
  (logits.is_float32() ? launch<float> : logits.is_float16() ? launch<__half> : launch<__nv_bfloat16>)(call);
  warpsift::plugin::require(cudaGetLastError());
}

// Picking one token at a time is too slow for a long list, so top_n has a limit.
constexpr char contract[] = R"({
  "dtypes": ["float32", "float16", "bfloat16"], "index_dtypes": ["int32", "int64"],
  "arguments": ["log_probs", "ranks", "top_ids"],
  "omissible": ["log_probs", "ranks", "top_ids"],
  "rank_ties": "best", "ranks_by": "logits", "limits": {"top_n": {"max": 256}},
  "layouts": ["row_stride", "offset", "unaligned", "strided_output", "far"],
  "working_dtype": "float32", "capturable": true, "repeatable": true, "batch_invariant": true
})";

WARPSIFT_PLUGIN({"logprobs", "sampler.logprobs", contract, logprobs})
