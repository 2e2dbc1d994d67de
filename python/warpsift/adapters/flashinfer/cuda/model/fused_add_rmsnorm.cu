// The kernel normalises its input in place, so it gets a copy of x in out.
#include "norms.cuh"

template <class T>
__global__ void copy_rows(const T* from, int64_t from_stride, T* to, int64_t to_stride, int64_t width) {
  for (int64_t i = threadIdx.x; i < width; i += blockDim.x)
    to[blockIdx.x * to_stride + i] = from[blockIdx.x * from_stride + i];
}

void fused_add_rmsnorm(const Call& call, const Options& options) {
  const Tensor x = call["x"];
  const Tensor out = call["out"];
  const Tensor residual = call["residual"];
  with_half_type(x, [&](auto element) {
    using T = decltype(element);
    if (x.size(0) > 0)
      copy_rows<<<x.size(0), 32, 0, call.stream()>>>(x.data<T>(), x.stride(0), out.data<T>(), out.stride(0),
                                                     x.size(1));
    const auto launch =
        is_gemma(call) ? flashinfer::norm::GemmaFusedAddRMSNorm<T> : flashinfer::norm::FusedAddRMSNorm<T>;
    require(launch(out.data<T>(), residual.data<T>(), call["weight"].data<T>(), x.size(0), x.size(1),
                   out.stride(0), residual.stride(0), call["eps"].scalar<float>(), options.enable_pdl,
                   call.stream()));
  });
}

size_t fused_add_rmsnorm_workspace(const Call&) { return 0; }
