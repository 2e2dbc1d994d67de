// BatchDecodeWithPagedKVCacheWrapper's plan and run, without tensor cores.
#include <flashinfer/attention/decode.cuh>
#include <flashinfer/attention/default_decode_params.cuh>

#include "attention.cuh"

template <class Module>
void decode(const Call& call, const Options& options) {
  using namespace flashinfer;
  using T = typename Module::T;
  using Variant = typename Module::Variant;
  using Params = BatchDecodeParams<T, T, T, int>;
  constexpr auto no_rope = PosEncodingMode::kNone;
  const int64_t heads = call["query"].size(1);

  Batch batch(call, 1);
  DecodePlanInfo info;
  DISPATCH_GQA_GROUP_SIZE(heads / call["key_cache"].size(2), GROUP, {
    require(DecodePlan<Module::head_size, no_rope, Variant, Params>(
        batch.floats, batch.parts.floats, batch.plan, batch.plan_on_host.data(), batch.parts.plan, info,
        batch.page_indptr.data(), batch.requests, heads, batch.page_size, false, call.stream(),
        BatchDecodeWithPagedKVCacheWorkEstimationDispatched<GROUP, Module::head_size, no_rope, Variant,
                                                            Params>));
  });
  require(BatchDecodeWithPagedKVCacheDispatched<Module::head_size, no_rope, Variant>(
      batch.params<Params>(call, info), batch.partial<T>(info, info.v_offset),
      batch.partial<float>(info, info.s_offset), options.enable_pdl, call.stream()));
  to_natural_log(call, batch.requests);
}

void batch_decode(const Call& call, const Options& options) {
  with_module(call, [&](auto module) { decode<decltype(module)>(call, options); });
}

size_t batch_decode_workspace(const Call& call) { return Parts(call, 1).total(); }
