// Verifies chains of drafts, one block a row.
//
// Testing a draft reads two numbers, or the target's row if the row is greedy. The last token is found by
// descent: each warp sums a stretch of the weights, and the block goes on with the stretch that holds the
// goal, which reads the two rows of that position little more than once. Sums are float64 and have a fixed
// order.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cfloat>

#include "kernels/sampler/common/collectives.cuh"
#include "kernels/sampler/common/integers.cuh"
#include "kernels/sampler/common/philox.cuh"
#include "kernels/sampler/verify/chain.hpp"

namespace warpsift::kernels::sampler {
namespace {

/// The two distributions at one position.
template <class T>
struct Position {
  __device__ float p(int token) const { return target[token]; }
  __device__ float q(int token) const {
    if (draft != nullptr) return draft[token];
    return token == certain_token ? 1 : 0;
  }
  /// The residual max(p - q, 0), or 0 if that is not finite.
  __device__ double weight(int token) const {
    const double excess = double{p(token)} - q(token);
    return excess > 0 && excess <= FLT_MAX ? excess : 0;
  }
  __device__ Position without_draft() const { return {target, nullptr, -1}; }

  const T* target;
  const T* draft;
  int certain_token;  ///< Has all of the draft's mass if `draft` is null.
};

template <class T>
__device__ const T* row_of(const Distributions& probs, int64_t row, int position) {
  if (probs.data == nullptr) return nullptr;
  return static_cast<const T*>(probs.data) + row * probs.row_stride + position * probs.position_stride;
}

/// The caller's uniform `given[at]`, or without `given` the number at `place` in the row's random stream.
__device__ float uniform_of(const Chains& chains, const float* given, int64_t at, int place) {
  if (given != nullptr) return given[at];
  const uint64_t seed = chains.seed != nullptr ? *chains.seed : 0;
  const uint64_t offset = chains.offset != nullptr ? *chains.offset : 0;
  return static_cast<float>(philox(philox(seed, blockIdx.x), offset + place) >> 40) * 0x1p-24F;
}

/// The first maximum; token 0 if every value is NaN.
template <class T>
__device__ int argmax(const T* probs, int vocab) {
  float best = -INFINITY;
  int token = 0;
  for (int i = threadIdx.x; i < vocab; i += blockDim.x) {
    if (const float value = probs[i]; value > best) {
      best = value;
      token = i;
    }
  }
  return block_min(block_max(best) == best ? token : vocab);
}

/// The sum over this lane and the lower ones.
__device__ double running_sum(double value) {
  for (int distance = 1; distance < warp_size; distance *= 2) {
    const double lower = __shfl_up_sync(all_lanes, value, distance);
    if (lane_id() >= distance) value += lower;
  }
  return value;
}

/// The first token at which the running sum of weights exceeds `uniform` times their total; -1 if none has
/// any.
template <class T>
__device__ int draw(const Position<T>& position, int vocab, float uniform) {
  int begin = 0;
  int end = vocab;
  double goal = 0;
  for (bool whole_row = true;; whole_row = false) {
    // Lane i of every warp gets the mass of stretch i.
    int stretch = 1;
    double mass = 0;
    if (end - begin > warp_size) {
      stretch = (end - begin + blockDim.x - 1) / blockDim.x * warp_size;
      const int first = begin + warp_id() * stretch;
      const int last = min(first + stretch, end);
#pragma unroll 4
      for (int i = first + lane_id(); i < last; i += warp_size) mass += position.weight(i);
      mass = exchange_between_warps(__shfl_sync(all_lanes, running_sum(mass), warp_size - 1), 0.0);
    } else if (begin + lane_id() < end) {
      mass = position.weight(begin + lane_id());
    }

    const double sum = running_sum(mass);
    if (whole_row) goal = uniform * __shfl_sync(all_lanes, sum, warp_size - 1);
    const unsigned weighty = __ballot_sync(all_lanes, mass > 0);
    const unsigned past_goal = __ballot_sync(all_lanes, mass > 0 && sum > goal);
    if (weighty == 0) return -1;
    // Rounding can leave the goal beyond the last sum.
    const int chosen = past_goal != 0 ? __ffs(past_goal) - 1 : warp_size - 1 - __clz(weighty);
    goal -= __shfl_sync(all_lanes, sum - mass, chosen);
    begin += chosen * stretch;
    end = min(begin + stretch, end);
    if (stretch == 1) return begin;
  }
}

/// Where a chain ends.
struct Ending {
  int accepted;
  int token;
};

template <class T>
__device__ Ending follow_greedily(const Chains& chains, int64_t row) {
  for (int at = 0;; ++at) {
    const int token = argmax(row_of<T>(chains.target, row, at), chains.vocab);
    if (at == chains.drafts || get_integer(chains.draft_tokens, row * chains.drafts + at) != token)
      return {at, token};
  }
}

template <class T>
__device__ Ending follow_at_random(const Chains& chains, int64_t row) {
  int at = 0;
  int rejected = -1;
  for (; at < chains.drafts; ++at) {
    const int64_t wanted = get_integer(chains.draft_tokens, row * chains.drafts + at);
    if (wanted < 0 || wanted >= chains.vocab) break;
    const int token = static_cast<int>(wanted);
    const Position<T> position{row_of<T>(chains.target, row, at), row_of<T>(chains.draft, row, at), token};
    const double coin = uniform_of(chains, chains.accept_uniforms, row * chains.drafts + at, at);
    if (coin * position.q(token) < position.p(token)) continue;
    rejected = token;
    break;
  }

  const float uniform = uniform_of(chains, chains.draw_uniforms, row, chains.drafts);
  const Position<T> last{row_of<T>(chains.target, row, at), row_of<T>(chains.draft, row, at), rejected};
  int token = rejected >= 0 ? draw(last, chains.vocab, uniform) : -1;
  if (token < 0) token = draw(last.without_draft(), chains.vocab, uniform);
  return {at, max(token, 0)};
}

template <class T>
__global__ void __launch_bounds__(max_block_size) verify_kernel(Chains chains) {
  const int64_t row = blockIdx.x;
  const bool greedy = chains.greedy != nullptr && chains.greedy[row] != 0;
  const Ending ending = greedy ? follow_greedily<T>(chains, row) : follow_at_random<T>(chains, row);
  for (int at = threadIdx.x; at <= chains.drafts; at += blockDim.x) {
    int token = at == ending.accepted ? ending.token : -1;
    if (at < ending.accepted)
      token = static_cast<int>(get_integer(chains.draft_tokens, row * chains.drafts + at));
    set_integer(chains.tokens, row * (chains.drafts + 1) + at, token);
  }
  if (threadIdx.x == 0 && chains.accepted.data != nullptr) set_integer(chains.accepted, row, ending.accepted);
}

template <class T>
cudaError_t launch(const Chains& chains, cudaStream_t stream) {
  // With a single warp, the descent would never shorten its stretch.
  int threads = 2 * warp_size;
  while (threads < max_block_size && threads * 16 < chains.vocab) threads *= 2;
  verify_kernel<T><<<chains.rows, threads, 0, stream>>>(chains);
  return cudaGetLastError();
}

}  // namespace

cudaError_t verify(const Chains& chains, cudaStream_t stream) {
  if (chains.vocab < 1 || chains.drafts < 0) return cudaErrorInvalidValue;
  if (chains.rows == 0) return cudaSuccess;
  if (chains.element == Element::float16) return launch<__half>(chains, stream);
  if (chains.element == Element::bfloat16) return launch<__nv_bfloat16>(chains, stream);
  return launch<float>(chains, stream);
}

}  // namespace warpsift::kernels::sampler
