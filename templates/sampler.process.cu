// A warpsift target for sampler.process. Put your own code in it, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. `warpsift list --op sampler.process` lists the arguments.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <warpsift/plugin.hpp>
#include <warpsift/views.cuh>

using warpsift::plugin::Call;
using warpsift::plugin::Ints;
using warpsift::plugin::Rows;
using warpsift::plugin::Tensor;

constexpr int threads = 128;
constexpr int most_allowed = 1024;
constexpr int tile = 4096;

/// A list of tokens for each request.
struct Lists {
  Ints tokens, lengths;
  __device__ int length(int64_t request) const { return tokens.data ? lengths(request) : 0; }
};

struct Settings {
  Ints request_ids, masked;
  Rows<const unsigned> bit_masks;
  Lists allowed, biased, prompt, output;
  Rows<const float> biases, repetition, frequency, presence;
};

/// Saves the allowed tokens' logits, masks the whole row, and puts them back.
template <class T>
__device__ void keep_allowed(T* row, int vocab, const Lists& allowed, int64_t request) {
  const int count = allowed.length(request);
  if (count == 0) return;
  T saved[most_allowed / threads];
  for (int i = threadIdx.x; i < count; i += threads) saved[i / threads] = row[allowed.tokens(request, i)];
  __syncthreads();
  for (int token = threadIdx.x; token < vocab; token += threads) row[token] = -INFINITY;
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += threads) row[allowed.tokens(request, i)] = saved[i / threads];
}

/// Counts a request's tokens in shared memory, one tile of the vocabulary at a time.
template <class T>
__device__ void penalize(T* row, int vocab, const Settings& settings, int64_t request) {
  // Bit 0 is set if the prompt has the token. The higher bits count its occurrences in the output.
  __shared__ unsigned seen[tile];
  for (int first = 0; first < vocab; first += tile) {
    const int size = min(tile, vocab - first);
    for (int i = threadIdx.x; i < size; i += threads) seen[i] = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < settings.prompt.length(request); i += threads) {
      const int place = settings.prompt.tokens(request, i) - first;
      if (place >= 0 && place < size) atomicOr(&seen[place], 1);
    }
    for (int i = threadIdx.x; i < settings.output.length(request); i += threads) {
      const int place = settings.output.tokens(request, i) - first;
      if (place >= 0 && place < size) atomicAdd(&seen[place], 2);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < size; i += threads) {
      if (seen[i] == 0) continue;
      const unsigned count = seen[i] / 2;
      const float repetition = settings.repetition.data ? *settings.repetition[request] : 1;
      float logit = row[first + i];
      logit = logit > 0 ? logit / repetition : logit * repetition;
      if (settings.frequency.data && count > 0) logit -= *settings.frequency[request] * count;
      if (settings.presence.data && count > 0) logit -= *settings.presence[request];
      row[first + i] = logit;
    }
  }
}

/// A block masks, biases and penalises one row.
template <class T>
__global__ void process_kernel(Rows<T> logits, int vocab, Settings settings) {
  T* const row = logits[blockIdx.x];
  const int64_t request = settings.request_ids.data ? settings.request_ids(blockIdx.x) : blockIdx.x;
  keep_allowed(row, vocab, settings.allowed, request);
  __syncthreads();
  if (settings.bit_masks.data && (!settings.masked.data || settings.masked(request) == 1)) {
    for (int token = threadIdx.x; token < vocab; token += threads) {
      if ((settings.bit_masks[request][token / 32] >> token % 32 & 1) == 0) row[token] = -INFINITY;
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < settings.biased.length(request); i += threads) {
    T& logit = row[settings.biased.tokens(request, i)];
    logit = static_cast<float>(logit) + settings.biases[request][i];
  }
  if (settings.prompt.length(request) + settings.output.length(request) > 0)
    penalize(row, vocab, settings, request);
}

template <class T>
void launch(const Call& call) {
  const auto lists = [&](const char* tokens, const char* lengths) {
    return Lists{call.find(tokens), call.find(lengths)};
  };
  const Settings settings{call.find("request_ids"),
                          call.find("masked"),
                          call.find("bit_masks"),
                          lists("allowed_ids", "allowed_counts"),
                          lists("bias_ids", "bias_counts"),
                          lists("prompt_ids", "prompt_lengths"),
                          lists("output_ids", "output_lengths"),
                          call.find("biases"),
                          call.find("repetition"),
                          call.find("frequency"),
                          call.find("presence")};
  const Tensor logits = call["logits"];
  process_kernel<T><<<logits.size(0), threads, 0, call.stream()>>>(logits, logits.size(1), settings);
}

void process(const Call& call) {
  const Tensor logits = call["logits"];
  if (logits.size(0) == 0) return;
  (logits.is_float32() ? launch<float> : logits.is_float16() ? launch<__half> : launch<__nv_bfloat16>)(call);
  warpsift::plugin::require(cudaGetLastError());
}

constexpr char contract[] = R"({
  "dtypes": ["float32", "float16", "bfloat16"], "index_dtypes": ["int32", "int64"],
  "arguments": ["request_ids", "bit_masks", "masked", "allowed_ids", "bias_ids", "prompt_ids",
                "output_ids", "repetition", "frequency", "presence"],
  "omissible": ["request_ids", "bit_masks", "masked", "allowed_ids", "bias_ids", "prompt_ids",
                "output_ids", "repetition", "frequency", "presence"],
  "layouts": ["row_stride", "offset", "unaligned", "far"],
  "working_dtype": "float32", "capturable": true, "repeatable": true, "batch_invariant": true
})";

WARPSIFT_PLUGIN({"process", "sampler.process", contract, process})
