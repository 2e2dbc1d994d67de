// What the decode and prefill launchers share: the lists of pages, the workspace and the modules to compile.
#pragma once

#include <algorithm>
#include <cmath>
#include <flashinfer/attention/scheduler.cuh>
#include <flashinfer/attention/variants.cuh>
#include <flashinfer/page.cuh>
#include <vector>

#include "../common.cuh"

/// The settings for which FlashInfer's JIT would compile one module.
template <class Element, uint32_t width, bool has_window, bool has_soft_cap>
struct Module {
  using T = Element;
  using Variant = flashinfer::DefaultAttention<false, has_window, has_soft_cap, false>;
  static constexpr uint32_t head_size = width;
};

/// Calls `function` with the module of a variant. contracts/attention.py has the same dtypes and widths.
template <class Function>
void with_module(const Call& call, Function function) {
  if (call.find("soft_cap")) return function(Module<__nv_bfloat16, 256, true, true>());
  if (call.find("window")) return function(Module<__half, 64, true, false>());
  function(Module<__nv_bfloat16, 128, false, false>());
}

/// The bytes of each part of the workspace, for a kernel whose tiles have up to `tile_rows` queries.
struct Parts {
  Parts(const Call& call, size_t tile_rows) {
    const Tensor query = call["query"];
    const size_t requests = call["block_table"].size(0);
    const size_t width = call["block_table"].size(1);
    // A tile has at least 16 queries, and a piece of a split sequence at least 64 keys.
    const size_t tiles = requests + query.size(0) * query.size(1) / call["key_cache"].size(2) / 16;
    const size_t pieces = tiles * (1 + width * call["key_cache"].size(1) / 64);
    const auto aligned = [](size_t bytes) { return (bytes / 256 + 2) * 256; };
    const size_t piece_bytes = query.size(1) * tile_rows * (query.size(2) + 1) * sizeof(float);
    floats = aligned(std::min<size_t>(pieces * piece_bytes, 128 << 20));
    plan = aligned(32 * (pieces + query.size(0)));
    pages = aligned(sizeof(int) * requests * (width + 2));
  }

  size_t total() const { return floats + plan + pages; }

  size_t floats, plan, pages;
};

/// A copy on the host of `count` indices.
inline std::vector<int> on_host(const int* data, size_t count, cudaStream_t stream) {
  std::vector<int> copy(count);
  if (count > 0)
    require(cudaMemcpyAsync(copy.data(), data, count * sizeof(int), cudaMemcpyDeviceToHost, stream));
  require(cudaStreamSynchronize(stream));
  return copy;
}

/// A call as a wrapper's `plan` sees it: the block table turned into lists of pages, and its buffers.
struct Batch {
  Batch(const Call& call, size_t tile_rows)
      : parts(call, tile_rows),
        requests(call["seq_lens"].size(0)),
        page_size(call["key_cache"].size(1)),
        window_left(call.find("window") ? call["window"].scalar<int>() - 1 : -1),
        floats(call["workspace"].data<char>()),
        plan(floats + parts.floats),
        plan_on_host(parts.plan) {
    const size_t width = call["block_table"].size(1);
    const std::vector<int> table = on_host(call["block_table"].data<int>(), requests * width, call.stream());
    const std::vector<int> lengths = on_host(call["seq_lens"].data<int>(), requests, call.stream());
    // The lengths of the last pages, then the offsets, then the pages.
    std::vector<int> lists(2 * requests + 1);
    for (size_t request = 0; request < requests; ++request) {
      const int pages = (lengths[request] + page_size - 1) / page_size;
      lists[request] = pages == 0 ? 0 : lengths[request] - (pages - 1) * page_size;
      lists[requests + request + 1] = lists[requests + request] + pages;
      lists.insert(lists.end(), &table[request * width], &table[request * width] + pages);
    }
    page_indptr.assign(lists.begin() + requests, lists.begin() + 2 * requests + 1);
    require(cudaMemcpyAsync(plan + parts.plan, lists.data(), lists.size() * sizeof(int),
                            cudaMemcpyHostToDevice, call.stream()));
  }

  /// An array of the plan.
  template <class T = int>
  T* planned(int64_t offset) const {
    return reinterpret_cast<T*>(plan + offset);
  }

  /// The parameters that both kernels have, given their plan.
  template <class Params, class Info>
  Params params(const Call& call, const Info& info) const {
    using T = typename Params::DTypeQ;
    const Tensor query = call["query"];
    const Tensor cache = call["key_cache"];
    const int64_t strides[]{cache.stride(0), cache.stride(1), cache.stride(2), 1};
    int* const lists = planned(parts.plan);
    Params params;
    params.paged_kv = flashinfer::paged_kv_t<T, int>(
        cache.size(2), page_size, cache.size(3), requests, flashinfer::QKVLayout::kNHD, cache.data<T>(),
        call["value_cache"].data<T>(), strides, lists + 2 * requests + 1, lists + requests, lists);
    params.q = query.data<T>();
    params.q_stride_n = query.stride(0);
    params.q_stride_h = query.stride(1);
    params.num_qo_heads = query.size(1);
    params.o = call["out"].data<T>();
    params.lse = call.find("lse").data<float>();
    params.sm_scale = call["scale"].scalar<float>();
    params.window_left = window_left;
    params.logits_soft_cap = call.find("soft_cap") ? call["soft_cap"].scalar<float>() : 0;
    params.request_indices = planned(info.request_indices_offset);
    params.kv_tile_indices = planned(info.kv_tile_indices_offset);
    params.o_indptr = planned(info.o_indptr_offset);
    params.kv_chunk_size_ptr = planned(info.kv_chunk_size_ptr_offset);
    params.padded_batch_size = info.padded_batch_size;
    return params;
  }

  /// An array of partial results, which only a plan that splits sequences has.
  template <class T, class Info>
  T* partial(const Info& info, int64_t offset) const {
    return info.split_kv ? reinterpret_cast<T*>(floats + offset) : nullptr;
  }

  Parts parts;
  size_t requests;
  int page_size;
  int window_left;
  char* floats;
  char* plan;
  std::vector<char> plan_on_host;
  std::vector<int> page_indptr;
};

template <class T>
__global__ void multiply(T* values, int64_t count, T factor) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) values[i] *= factor;
}

/// Converts the log-sum-exp, which FlashInfer gives in base 2.
inline void to_natural_log(const Call& call, int64_t tokens) {
  const int64_t count = call.find("lse") ? tokens * call["lse"].size(1) : 0;
  if (count > 0)
    multiply<<<(count + 127) / 128, 128, 0, call.stream()>>>(call["lse"].data<float>(), count, float(M_LN2));
}
