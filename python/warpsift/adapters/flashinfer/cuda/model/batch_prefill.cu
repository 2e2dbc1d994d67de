// BatchPrefillWithPagedKVCacheWrapper's plan and run, with the backend fa2 and a causal mask.
#include <flashinfer/attention/default_prefill_params.cuh>
#include <flashinfer/attention/prefill.cuh>

#include "attention.cuh"

// 0.7.8 has further parameters, which nvcc.py detects.
#ifdef HAS_SAME_KV_STRIDES
#define IF_NEWER(...) __VA_ARGS__,
#else
#define IF_NEWER(...)
#endif

constexpr size_t tallest_tile = 128;

template <class Module, uint32_t tile_rows, class Params>
cudaError_t launch_tiles(const Params& params, typename Module::T* values, float* sums, bool enable_pdl,
                         cudaStream_t stream) {
  using namespace flashinfer;
  return BatchPrefillWithPagedKVCacheDispatched<IF_NEWER(true) tile_rows, Module::head_size,
                                                Module::head_size, PosEncodingMode::kNone, false,
                                                MaskMode::kCausal, IF_NEWER(false) typename Module::Variant>(
      params, values, sums, enable_pdl, stream);
}

template <class Module>
void prefill(const Call& call, const Options& options) {
  using namespace flashinfer;
  using T = typename Module::T;
  using Params = BatchPrefillPagedParams<T, T, T, int>;
  const int64_t heads = call["query"].size(1);
  const int64_t kv_heads = call["key_cache"].size(2);

  Batch batch(call, tallest_tile);
  std::vector<int> starts = on_host(call["query_starts"].data<int>(), batch.requests + 1, call.stream());
  PrefillPlanInfo info;
  require(PrefillPlan(batch.floats, batch.parts.floats, batch.plan, batch.plan_on_host.data(),
                      batch.parts.plan, info, starts.data(), batch.page_indptr.data(), starts.back(),
                      batch.requests, heads, kv_heads, Module::head_size, Module::head_size, batch.page_size,
                      false, sizeof(T), batch.window_left, -1, false, 0, 0, IF_NEWER(false) call.stream()));

  Params params = batch.params<Params>(call, info);
  params.q_indptr = call["query_starts"].data<int>();
  params.group_size = uint_fastdiv(heads / kv_heads);
  params.qo_tile_indices = batch.planned(info.qo_tile_indices_offset);
  params.merge_indptr = info.split_kv ? batch.planned(info.merge_indptr_offset) : nullptr;
  params.max_total_num_rows = info.total_num_rows;
  // The plan chooses no other height for these widths.
  constexpr uint32_t tall = Module::head_size < 256 ? tallest_tile : 64;
  const auto launch =
      info.cta_tile_q == 16   ? launch_tiles<Module, 16, Params>
      : info.cta_tile_q == 64 ? launch_tiles<Module, 64, Params>
      : info.cta_tile_q == tall
          ? launch_tiles<Module, tall, Params>
          : throw warpsift::plugin::Unavailable("the adapter does not build this plan's tiles");
  require(launch(params, batch.partial<T>(info, info.v_offset), batch.partial<float>(info, info.s_offset),
                 options.enable_pdl, call.stream()));
  to_natural_log(call, starts.back());
}

void batch_prefill(const Call& call, const Options& options) {
  with_module(call, [&](auto module) { prefill<decltype(module)>(call, options); });
}

size_t batch_prefill_workspace(const Call& call) { return Parts(call, tallest_tile).total(); }
