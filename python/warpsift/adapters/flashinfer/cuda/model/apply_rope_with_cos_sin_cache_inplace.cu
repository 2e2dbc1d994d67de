#include <flashinfer/pos_enc.cuh>

#include "../common.cuh"

void apply_rope_with_cos_sin_cache_inplace(const Call& call, const Options&) {
  const Tensor query = call["query"];
  const Tensor key = call["key"];
  const Tensor table = call["cos_sin_float32"];
  with_half_type(query, [&](auto element) {
    using T = decltype(element);
    require(flashinfer::BatchQKApplyRotaryPosIdsCosSinCache(
        query.data<T>(), key.data<T>(), query.data<T>(), key.data<T>(), table.data<float>(),
        call["positions"].data<int>(), query.size(0), query.size(1), key.size(1), table.size(1),
        query.size(2), query.stride(0), query.stride(1), key.stride(0), key.stride(1), query.stride(0),
        query.stride(1), key.stride(0), key.stride(1), call["interleaved"].scalar<bool>(), call.stream()));
  });
}

size_t apply_rope_with_cos_sin_cache_inplace_workspace(const Call&) { return 0; }
