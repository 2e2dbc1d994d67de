// What rmsnorm launches for a tensor of three dimensions. Up to 12 rows become the heads of one token.
#include <numeric>

#include "norms.cuh"

void qk_rmsnorm(const Call& call, const Options& options) {
  const Tensor x = call["x"];
  const Tensor out = call["out"];
  const int64_t heads = std::gcd(x.size(0), 12);
  with_half_type(x, [&](auto element) {
    using T = decltype(element);
    require(flashinfer::norm::QKRMSNorm(x.data<T>(), call["weight"].data<T>(), out.data<T>(),
                                        x.size(0) / heads, heads, x.size(1), heads * x.stride(0), x.stride(0),
                                        heads * out.stride(0), out.stride(0), call["eps"].scalar<float>(),
                                        options.enable_pdl, call.stream()));
  });
}

size_t qk_rmsnorm_workspace(const Call&) { return 0; }
