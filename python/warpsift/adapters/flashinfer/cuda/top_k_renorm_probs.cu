#include "radix.cuh"

void top_k_renorm_probs(const Call& call, const Options& options) {
  const Tensor probs = call["probs"];
  const Setting<int> k(call["top_k"]);
  const auto launch = [&](auto launcher, auto... leading) {
    // Releases from 0.7 on take one more argument.
    if constexpr (std::is_invocable_v<decltype(launcher), decltype(leading)..., bool, cudaStream_t>) {
      require(launcher(leading..., options.is_deterministic, call.stream()));
    } else {
      require(launcher(leading..., call.stream()));
    }
  };
  with_float_type(probs, [&](auto element) {
    using T = decltype(element);
    launch(flashinfer::sampling::RadixTopKRenormProbMultiCTA<T, int>, probs.data<T>(), call["out"].data<T>(),
           k.array, probs.size(0), k.value, probs.size(1), row_states(call));
  });
}

size_t top_k_renorm_probs_workspace(const Call&) { return scratch_bytes; }
