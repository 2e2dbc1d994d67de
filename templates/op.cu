// An op of your own, and a target for it. Put your own code in both, and build it with this CMakeLists.txt:
//
//   cmake_minimum_required(VERSION 3.22)
//   project(mine LANGUAGES CXX CUDA)
//   find_package(warpsift REQUIRED)
//   warpsift_add_plugin(mine mine.cu)
//
// Then run `warpsift check --target build/mine.so`. docs/reference/defining.md shows the other domains.
#include <warpsift/define.hpp>
#include <warpsift/plugin.hpp>

using namespace warpsift::define;

/// Scalar code in float64. Each element's tolerance is derived from its arithmetic on `Real`.
void reference(Reference& call) {
  const Reals x = call.reals("x");
  const Reals weight = call.reals("weight");
  const Reals out = call.reals("out");
  for (int64_t token = 0; token < x.size(0); ++token) {
    Sum squares;
    for (int64_t i = 0; i < x.size(1); ++i) squares += x(token, i) * x(token, i);
    const Real root = sqrt(squares.total() / static_cast<double>(x.size(1)) + call.number("eps"));
    for (int64_t i = 0; i < x.size(1); ++i) out(token, i) = x(token, i) / root * weight(i);
  }
}

Op rms_norm() {
  return Op("my.rms_norm", reference)
      .size(Size("tokens"))
      .size(Size("hidden").typical({4096, 7168}))
      .input("x", Floats({"tokens", "hidden"}))
      .input("weight", Floats({"hidden"}))
      .input("eps", Number(1e-8, 1e-3))
      .output("out", Floats({"tokens", "hidden"}));
}

/// A warp normalises one row.
__global__ void rms_norm_kernel(const float* x, int64_t x_stride, const float* weight, float eps, float* out,
                                int64_t out_stride, int64_t hidden) {
  const float* const row = x + blockIdx.x * x_stride;
  float squares = 0;
  for (int64_t i = threadIdx.x; i < hidden; i += 32) squares += row[i] * row[i];
  for (int lanes = 16; lanes > 0; lanes /= 2) squares += __shfl_xor_sync(~0U, squares, lanes);
  const float scale = rsqrtf(squares / static_cast<float>(hidden) + eps);
  for (int64_t i = threadIdx.x; i < hidden; i += 32)
    out[blockIdx.x * out_stride + i] = row[i] * scale * weight[i];
}

void launch(const warpsift::plugin::Call& call) {
  const auto x = call["x"];
  const auto out = call["out"];
  if (x.size(0) == 0) return;
  rms_norm_kernel<<<x.size(0), 32, 0, call.stream()>>>(
      x.data<float>(), x.stride(0), call["weight"].data<float>(), call["eps"].scalar<float>(),
      out.data<float>(), out.stride(0), x.size(1));
  warpsift::plugin::require(cudaGetLastError());
}

WARPSIFT_PLUGIN({"mine", rms_norm(), R"({"capturable": true, "repeatable": true, "batch_invariant": true})",
                 launch})
