// Kernels and launchers whose verdict depends on the device, or on who is to blame for an error. Each entry
// point then runs a correct sampler.filter with no settings, which is a copy.
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <warpsift/plugin.hpp>

using warpsift::plugin::Call;
using warpsift::plugin::require;

__device__ float sink[1024];
__device__ int zero;

__global__ void hopper_overrun() {
#if __CUDA_ARCH__ >= 900
  sink[threadIdx.x + (int64_t{1} << 36) + zero] = 1;
#endif
}

__global__ void hopper_only() {
#if __CUDA_ARCH__ < 900
  __trap();
#endif
}

/// Each lane reads what its neighbour wrote.
template <bool synchronised>
__global__ void exchange_in_warp() {
  __shared__ float cells[32];
  cells[threadIdx.x] = threadIdx.x + 1;
  if (synchronised) __syncwarp();
  sink[threadIdx.x] = cells[(threadIdx.x + 1) % 32];
}

__global__ void copy(const float* from, float* to, int64_t count) {
  for (int64_t i = threadIdx.x; i < count; i += blockDim.x) to[i] = from[i];
}

void filter(const Call& call) {
  const auto logits = call["logits"];
  copy<<<1, 64, 0, call.stream()>>>(logits.data<float>(), call["out"].data<float>(),
                                    logits.size(0) * logits.size(1));
  require(cudaGetLastError());
}

template <void (*kernel)()>
void after(const Call& call) {
  kernel<<<1, 32, 0, call.stream()>>>();
  filter(call);
}

void by_capability(const Call& call) {
  int major = 0;
  require(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  if (major >= 9) hopper_only<<<1, 32, 0, call.stream()>>>();
  filter(call);
}

/// Asks for more shared memory than an A100 has, and less than an H100 has.
void big_shared(const Call& call) {
  require(cudaFuncSetAttribute(copy, cudaFuncAttributeMaxDynamicSharedMemorySize, 200 << 10));
  filter(call);
}

/// The error that the test has chosen by its number.
cudaError_t chosen_error() {
  const char* const code = std::getenv("BUGS");
  return static_cast<cudaError_t>(code != nullptr ? std::atoi(code) : 0);
}

void reports(const Call& call) {
  require(chosen_error());
  filter(call);
}

void prints_and_exits(const Call&) {
  std::fprintf(stderr, "CUDA error at launch.cu:12: %s\n", cudaGetErrorString(chosen_error()));
  std::exit(1);
}

void reports_in_capture(const Call& call) {
  cudaStreamCaptureStatus capturing{};
  require(cudaStreamIsCapturing(call.stream(), &capturing));
  if (capturing != cudaStreamCaptureStatusNone) require(chosen_error());
  filter(call);
}

void faults_then_reports(const Call& call) {
  hopper_overrun<<<1, 32, 0, call.stream()>>>();
  require(chosen_error());
}

/// Reports the error in the first call of each process, and leaves a file if that process is used again.
void reports_once(const Call& call) {
  static int calls = 0;
  if (calls++ == 0) require(chosen_error());
  std::ofstream("reused") << calls;
  filter(call);
}

/// Copies a dense batch of either width but for its last `skipped` elements, and may then spoil the input.
template <int skipped, bool changes_input>
void copies_bytes(const Call& call) {
  const auto logits = call["logits"];
  const size_t width = logits.is_float16() ? 2 : 4;
  const size_t bytes = logits.size(0) * logits.size(1) * width;
  require(cudaMemcpyAsync(call["out"].data(), logits.data(), bytes - skipped * width,
                          cudaMemcpyDeviceToDevice, call.stream()));
  if (changes_input)
    require(cudaMemsetAsync(static_cast<char*>(logits.data()) + bytes - width, 0x55, width, call.stream()));
}

/// Appends a hash of the bytes that the logits span to the file "hashes", and copies them.
void hashes_input(const Call& call) {
  const auto logits = call["logits"];
  const size_t width = logits.is_float16() || logits.is_bfloat16() ? 2 : 4;
  const size_t line = logits.size(1) * width;
  const size_t stride = logits.stride(0) * width;
  std::string bytes((logits.size(0) - 1) * stride + line, '\0');
  require(cudaMemcpyAsync(bytes.data(), logits.data(), bytes.size(), cudaMemcpyDeviceToHost, call.stream()));
  require(cudaStreamSynchronize(call.stream()));
  std::ofstream("hashes", std::ios::app) << std::hash<std::string>()(bytes) << '\n';
  require(cudaMemcpy2DAsync(call["out"].data(), line, logits.data(), stride, line, logits.size(0),
                            cudaMemcpyDeviceToDevice, call.stream()));
}

WARPSIFT_PLUGIN({"hopper_overrun", "sampler.filter", "{}", after<hopper_overrun>},
                {"by_capability", "sampler.filter", "{}", by_capability},
                {"big_shared", "sampler.filter", "{}", big_shared},
                {"races_in_warp", "sampler.filter", "{}", after<exchange_in_warp<false>>},
                {"syncs_warp", "sampler.filter", "{}", after<exchange_in_warp<true>>},
                {"launcher_error", "sampler.filter", "{}", reports},
                {"prints_and_exits", "sampler.filter", "{}", prints_and_exits},
                {"capture_error", "sampler.filter", R"({"capturable": true})", reports_in_capture},
                {"faults_first", "sampler.filter", "{}", faults_then_reports},
                {"copies_all", "sampler.filter", "{}", copies_bytes<0, false>},
                {"skips_last", "sampler.filter", "{}", copies_bytes<1, false>},
                {"changes_last", "sampler.filter", "{}", copies_bytes<0, true>},
                {"hashes_input", "sampler.filter",
                 R"({"dtypes": ["float32", "float16", "bfloat16"], "layouts": ["row_stride", "offset"],
                     "non_finite": "tolerated", "limits": {"rows": {"values": [32]}, "vocab": {"values": [2051]}}})",
                 hashes_input},
                {"once_a", "sampler.filter", "{}", reports_once},
                {"once_b", "sampler.filter", "{}", reports_once})
