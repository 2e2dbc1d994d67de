// A warp per token. It scores the row into shared memory, strikes out the experts of rejected groups, and
// takes the highest key top_k times.
//
// A lane owns every 32nd expert and touches no other's key, except while groups are scored. The row is read
// once for a sigmoid and three times for a softmax, the later times from cache.
#include "kernels/dispatcher/route/route.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/dispatcher/common/batch.cuh"

namespace warpsift::kernels::dispatcher {
namespace {

/// Below every key, since scores and biases are finite.
constexpr float struck_out = -INFINITY;
/// Keeps the weights finite when every chosen score underflows.
constexpr float epsilon = 1e-20F;

struct Best {
  float value;
  int index;
};

__device__ float warp_sum(float value) {
  for (int step = warp_size / 2; step > 0; step /= 2) value += __shfl_xor_sync(all_lanes, value, step);
  return value;
}

/// Strikes out the first of the highest values, and gives its index to every lane.
__device__ int take_highest(float* values, int count) {
  Best best{struck_out, 0};
  for (int i = threadIdx.x; i < count; i += warp_size) {
    if (values[i] > best.value) best = {values[i], i};
  }
  for (int step = warp_size / 2; step > 0; step /= 2) {
    const Best other{__shfl_xor_sync(all_lanes, best.value, step),
                     __shfl_xor_sync(all_lanes, best.index, step)};
    if (other.value > best.value || (other.value == best.value && other.index < best.index)) best = other;
  }
  if (best.index % warp_size == threadIdx.x) values[best.index] = struck_out;
  return best.index;
}

/// One token's scores. The whole warp constructs it.
template <class T>
class Scores {
 public:
  __device__ Scores(const RouteArguments& a, int token)
      : logits_(static_cast<const T*>(a.logits.data) + token * a.logits.stride), sigmoid_(a.sigmoid) {
    if (sigmoid_) return;
    for (int e = threadIdx.x; e < a.experts; e += warp_size) most_ = fmaxf(most_, logit(e));
    for (int step = warp_size / 2; step > 0; step /= 2)
      most_ = fmaxf(most_, __shfl_xor_sync(all_lanes, most_, step));
    for (int e = threadIdx.x; e < a.experts; e += warp_size) sum_ += expf(logit(e) - most_);
    sum_ = warp_sum(sum_);
  }

  __device__ float operator[](int expert) const {
    const float score = sigmoid_ ? 1 / (1 + expf(-logit(expert))) : expf(logit(expert) - most_) / sum_;
    return isnan(score) ? 0 : score;
  }

 private:
  __device__ float logit(int expert) const { return static_cast<float>(logits_[expert]); }

  const T* logits_;
  bool sigmoid_;
  float most_ = -INFINITY;
  float sum_ = 0;
};

__device__ void reject_groups(const RouteArguments& a, float* keys, float* group_scores) {
  const int size = a.experts / a.groups;
  __syncwarp();
  for (int group = threadIdx.x; group < a.groups; group += warp_size) {
    float first = struck_out;
    float second = struck_out;
    for (int e = group * size; e < (group + 1) * size; ++e) {
      second = fmaxf(second, fminf(first, keys[e]));
      first = fmaxf(first, keys[e]);
    }
    group_scores[group] = a.bias != nullptr && size > 1 ? first + second : first;
  }
  for (int i = 0; i < a.kept_groups; ++i) take_highest(group_scores, a.groups);
  __syncwarp();
  for (int e = threadIdx.x; e < a.experts; e += warp_size) {
    const bool taken = group_scores[e / size] == struck_out;
    if (!taken) keys[e] = struck_out;
  }
}

__device__ void write_slot(const RouteArguments& a, int token, int slot, int expert, float weight) {
  const int64_t pair = int64_t{token} * a.top_k + slot;
  if (a.wide_ids) {
    static_cast<int64_t*>(a.expert_ids)[pair] = expert;
  } else {
    static_cast<int32_t*>(a.expert_ids)[pair] = expert;
  }
  a.weights[pair] = weight;
}

template <class T>
__global__ void __launch_bounds__(warp_size) route_tokens(RouteArguments a) {
  extern __shared__ float keys[];
  float* const group_scores = keys + a.experts;
  int* const chosen = reinterpret_cast<int*>(group_scores + a.groups);
  const int token = blockIdx.x;
  const int lane = threadIdx.x;
  if (token >= real_rows(a.real, a.tokens)) {
    for (int slot = lane; slot < a.top_k; slot += warp_size) write_slot(a, token, slot, -1, 0);
    return;
  }

  const Scores<T> scores(a, token);
  for (int e = lane; e < a.experts; e += warp_size) keys[e] = scores[e] + (a.bias != nullptr ? a.bias[e] : 0);
  if (a.kept_groups < a.groups) reject_groups(a, keys, group_scores);
  for (int slot = 0; slot < a.top_k; ++slot) {
    const int expert = take_highest(keys, a.experts);
    if (slot % warp_size == lane) chosen[slot] = expert;
  }

  float sum = 1;
  if (a.renormalize) {
    float own = 0;
    for (int slot = lane; slot < a.top_k; slot += warp_size) own += scores[chosen[slot]];
    sum = warp_sum(own) + epsilon;
  }
  for (int slot = lane; slot < a.top_k; slot += warp_size) {
    write_slot(a, token, slot, chosen[slot], scores[chosen[slot]] / sum * a.scale);
  }
}

template <class T>
void launch(const RouteArguments& a, cudaStream_t stream) {
  const size_t shared_bytes = sizeof(float) * (a.experts + a.groups + a.top_k);
  route_tokens<T><<<a.tokens, warp_size, shared_bytes, stream>>>(a);
}

}  // namespace

cudaError_t route(const RouteArguments& a, cudaStream_t stream) {
  if (a.experts < 1 || a.experts > max_routed_experts || a.kept_groups < 1 || a.kept_groups > a.groups ||
      a.experts % a.groups != 0 || a.top_k < 1 || a.top_k > a.experts / a.groups * a.kept_groups) {
    return cudaErrorInvalidValue;
  }
  if (a.tokens == 0) return cudaSuccess;
  if (a.type == RowType::float32) launch<float>(a, stream);
  if (a.type == RowType::float16) launch<__half>(a, stream);
  if (a.type == RowType::bfloat16) launch<__nv_bfloat16>(a, stream);
  return cudaGetLastError();
}

}  // namespace warpsift::kernels::dispatcher
