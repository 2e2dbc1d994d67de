#include "norms.cuh"

void rmsnorm(const Call& call, const Options& options) {
  const Tensor x = call["x"];
  const Tensor out = call["out"];
  with_half_type(x, [&](auto element) {
    using T = decltype(element);
    const auto launch = is_gemma(call) ? flashinfer::norm::GemmaRMSNorm<T> : flashinfer::norm::RMSNorm<T>;
    require(launch(x.data<T>(), call["weight"].data<T>(), out.data<T>(), x.size(0), x.size(1), x.stride(0),
                   out.stride(0), call["eps"].scalar<float>(), options.enable_pdl, call.stream()));
  });
}

size_t rmsnorm_workspace(const Call&) { return 0; }
