// Times the kernels that only move data (permute, combine, KV write) beside a device copy of as many bytes,
// and the KV write beside FlashInfer's append. bench/megatron_permute.py times Megatron on the same shape.
#include <numeric>
#include <random>

#include "bench/kernels/flashinfer_append.hpp"
#include "bench/kernels/timing.cuh"
#include "kernels/dispatcher/combine/combine.hpp"
#include "kernels/dispatcher/permute/permute.hpp"
#include "kernels/kv/write/write.hpp"

namespace warpsift::bench {
namespace {

namespace dispatcher = kernels::dispatcher;
namespace kv = kernels::kv;

using BFloat16 = uint16_t;

constexpr int tokens = 8192;
constexpr int threads = 256;

/// Numbers of either sign from 0.5 to 2. Zeros would move faster than real data does.
__global__ void fill_noise(BFloat16* values) {
  const size_t i = static_cast<size_t>(blockIdx.x) * threads + threadIdx.x;
  uint32_t noise = static_cast<uint32_t>(i) * 0x9E3779B9U;
  noise = (noise ^ (noise >> 15)) * 0x85EBCA6BU;
  values[i] = 0x3F00 | ((noise >> 16) & 0x80FF);
}

__global__ void copy_vectors(const uint4* from, uint4* to) {
  const size_t i = static_cast<size_t>(blockIdx.x) * threads + threadIdx.x;
  to[i] = from[i];
}

/// Several copies of a bfloat16 tensor, full of noise. Its size is a multiple of 2,048.
class Rotation {
 public:
  Rotation(int copies, size_t size) : size_(size), values_(copies * size) {
    fill_noise<<<copies * size / threads, threads>>>(values_.data());
    require(cudaGetLastError());
  }

  BFloat16* operator[](int copy) const { return values_.data() + copy * size_; }

 private:
  size_t size_;
  DeviceArray<BFloat16> values_;
};

/// The faster of the runtime's copy and a plain kernel, when `traffic` elements are read or written in all.
double copy_us(size_t traffic) {
  const size_t bytes = traffic / 2 * sizeof(BFloat16);
  const int copies = copies_past_cache(bytes);
  const Rotation from(copies, traffic / 2);
  const Rotation to(copies, traffic / 2);
  const double runtime = median_us(copies, [&](int copy, cudaStream_t stream) {
    require(cudaMemcpyAsync(to[copy], from[copy], bytes, cudaMemcpyDeviceToDevice, stream));
  });
  const double kernel = median_us(copies, [&](int copy, cudaStream_t stream) {
    copy_vectors<<<bytes / sizeof(uint4) / threads, threads, 0, stream>>>(
        reinterpret_cast<const uint4*>(from[copy]), reinterpret_cast<uint4*>(to[copy]));
    require(cudaGetLastError());
  });
  return std::min(runtime, kernel);
}

/// For each token, `top_k` distinct experts, all equally likely.
std::vector<int64_t> uniform_routing(int experts, int top_k) {
  std::mt19937 random(1);
  std::vector<int64_t> order(experts);
  std::iota(order.begin(), order.end(), 0);
  std::vector<int64_t> ids;
  for (int token = 0; token < tokens; ++token) {
    std::shuffle(order.begin(), order.end(), random);
    ids.insert(ids.end(), order.begin(), order.begin() + top_k);
  }
  return ids;
}

void measure_dispatcher() {
  constexpr int hidden = 4096;
  constexpr int experts = 256;
  constexpr int top_k = 8;
  constexpr size_t pairs = size_t{tokens} * top_k;
  constexpr size_t batch_size = size_t{tokens} * hidden;
  const std::string shape = "8192 x 4096, 8 of 256 experts";

  const int copies = copies_past_cache(batch_size * sizeof(BFloat16));
  const Rotation batch(copies, batch_size);
  const Rotation permuted(copies, batch_size * top_k);
  const DeviceArray<int64_t> ids(uniform_routing(experts, top_k));
  const DeviceArray<float> weights(std::vector<float>(pairs, 1.0F / top_k));
  const DeviceArray<int32_t> real_tokens(std::vector<int32_t>{tokens});
  const DeviceArray<int64_t> routed_ids(pairs);
  const DeviceArray<int32_t> valid_tokens(1), counts(experts), offsets(experts + 1), sources(pairs),
      positions(pairs);
  const DeviceArray<float> permuted_weights(pairs);
  const DeviceArray<char> workspace(dispatcher::permute_workspace_bytes(tokens, top_k, experts));
  const double copy_time = copy_us(batch_size * (1 + top_k));

  dispatcher::PermuteArguments permute{tokens, top_k, hidden, sizeof(BFloat16)};
  permute.shard = {0, experts, {real_tokens.data()}};
  permute.expert_ids = {ids.data(), top_k, true};
  permute.weights = {weights.data(), top_k};
  permute.valid_tokens = valid_tokens.data();
  permute.routed_ids = routed_ids.data();
  permute.counts = counts.data();
  permute.offsets = offsets.data();
  permute.sources = sources.data();
  permute.positions = positions.data();
  permute.permuted_weights = permuted_weights.data();
  const double permute_time = median_us(copies, [&](int copy, cudaStream_t stream) {
    permute.hidden = {batch[copy], hidden};
    permute.permuted_hidden = {permuted[copy], hidden};
    require(dispatcher::permute(permute, workspace.data(), stream));
  });
  report("permute", shape, permute_time, "copy", copy_time);

  dispatcher::CombineArguments combine{
      tokens, top_k, hidden, dispatcher::RowType::bfloat16, {real_tokens.data()}};
  combine.positions = {positions.data(), top_k, false};
  combine.weights = permute.weights;
  const double combine_time = median_us(copies, [&](int copy, cudaStream_t stream) {
    combine.expert_output = {permuted[copy], hidden};
    combine.combined = {batch[copy], hidden};
    require(dispatcher::combine(combine, stream));
  });
  report("combine", shape, combine_time, "copy", copy_time);
}

/// Prefills requests of equal length into blocks that lie anywhere in the cache.
void measure_kv_write() {
  constexpr int heads = 8;
  constexpr int head_size = 128;
  constexpr int block_size = 16;
  constexpr int requests = 16;
  constexpr int length = tokens / requests;
  constexpr int row = heads * head_size;
  constexpr size_t size = size_t{tokens} * row;
  const std::string shape = "8192 x 8 x 128";

  std::vector<int32_t> blocks(tokens / block_size);
  std::iota(blocks.begin(), blocks.end(), 0);
  std::shuffle(blocks.begin(), blocks.end(), std::mt19937(1));
  std::vector<int32_t> block_starts, request_of_token, position_of_token;
  std::vector<int64_t> slots;
  for (int request = 0; request <= requests; ++request) block_starts.push_back(request * length / block_size);
  for (int token = 0; token < tokens; ++token) {
    request_of_token.push_back(token / length);
    position_of_token.push_back(token % length);
    slots.push_back(blocks[token / block_size] * block_size + token % block_size);
  }

  const int copies = copies_past_cache(2 * size * sizeof(BFloat16));
  const Rotation key(copies, size), value(copies, size), key_cache(copies, size), value_cache(copies, size);
  const DeviceArray<int64_t> device_slots(slots);
  const double ours = median_us(copies, [&](int copy, cudaStream_t stream) {
    const kv::PagedCache cache{key_cache[copy], value_cache[copy], block_size, block_size * row, row,
                               head_size};
    require(kv::write_paged({{key[copy], row, head_size},
                             {value[copy], row, head_size},
                             cache,
                             device_slots.data(),
                             true,
                             nullptr,
                             tokens,
                             heads,
                             head_size,
                             sizeof(BFloat16)},
                            stream));
  });
  report("KV write", shape, ours, "copy", copy_us(4 * size));

  const DeviceArray<int32_t> table(blocks), starts(block_starts), owners(request_of_token),
      places(position_of_token);
  const double theirs = median_us(copies, [&](int copy, cudaStream_t stream) {
    require(flashinfer_append(
        {tokens, heads, head_size, block_size, requests, key[copy], value[copy], key_cache[copy],
         value_cache[copy], table.data(), starts.data(), owners.data(), places.data()},
        stream));
  });
  report("KV write", shape, ours, "FlashInfer append", theirs);
}

}  // namespace
}  // namespace warpsift::bench

int main() try {
  // The KV write goes first. Just after the dispatcher's gigabytes were freed, a kernel ran a sixth slower.
  warpsift::bench::measure_kv_write();
  warpsift::bench::measure_dispatcher();
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench-movers: %s\n", error.what());
  return 3;
}
