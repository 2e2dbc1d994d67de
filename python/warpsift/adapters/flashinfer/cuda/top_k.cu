// Top-k selection, shown as a filter: the selected values are scattered into rows of -inf.
#include "radix.cuh"

namespace {

/// One block a row.
template <class T>
__global__ void scatter(const int* indices, const T* values, T* out, int k, int vocab) {
  const size_t row = blockIdx.x;
  for (int i = threadIdx.x; i < vocab; i += blockDim.x) out[row * vocab + i] = T(-INFINITY);
  __syncthreads();
  for (int i = threadIdx.x; i < k; i += blockDim.x)
    out[row * vocab + indices[row * k + i]] = values[row * k + i];
}

/// Room for the selected indices, or for the values.
size_t list_bytes(const Call& call) {
  return (call["logits"].size(0) * call["top_k"].scalar<size_t>() * sizeof(int) + 255) / 256 * 256;
}

}  // namespace

void top_k(const Call& call, const Options& options) {
  const Tensor logits = call["logits"];
  const int k = call["top_k"].scalar<int>();
  char* const lists = call["workspace"].data<char>() + scratch_bytes;
  with_float_type(logits, [&](auto element) {
    using T = decltype(element);
    auto* const indices = reinterpret_cast<int*>(lists);
    auto* const values = reinterpret_cast<T*>(lists + list_bytes(call));
    require(flashinfer::sampling::TopKDispatch<T, int>(
        logits.data<T>(), indices, values, logits.size(0), k, logits.size(1), row_states(call),
        options.sorted, options.deterministic, flashinfer::sampling::TopKTieBreak(options.tie_break),
        call.stream(), options.dsa_graph_safe));
    scatter<<<logits.size(0), 256, 0, call.stream()>>>(indices, values, call["out"].data<T>(), k,
                                                       logits.size(1));
    require(cudaGetLastError());
  });
}

size_t top_k_workspace(const Call& call) { return scratch_bytes + 2 * list_bytes(call); }
