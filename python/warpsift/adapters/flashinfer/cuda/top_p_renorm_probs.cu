#include "common.cuh"
// This must follow common.cuh, which limits the kernels that it instantiates.
#include <flashinfer/air_top_p.cuh>
#include <flashinfer/sampling.cuh>

namespace air = flashinfer::sampling::air_top_p;

void top_p_renorm_probs(const Call& call, const Options& options) {
  const Tensor probs = call["probs"];
  const Setting<float> p(call["top_p"]);
  const auto with = [&](auto launcher, auto... last) {
    require(launcher(probs.data<float>(), call["out"].data<float>(), p.array, probs.size(0), p.value,
                     probs.size(1), last...));
  };
  // FlashInfer makes this choice in its bindings, not in its headers.
  if (probs.size(1) < air::NUM_BUCKETS) {
    with(flashinfer::sampling::TopPRenormProb<float>, call.stream());
  } else if (options.is_deterministic) {
    with(air::AirTopPRenormProb<true, float>, call["workspace"].data(), call.stream());
  } else {
    with(air::AirTopPRenormProb<false, float>, call["workspace"].data(), call.stream());
  }
}

/// Counters, the wider histogram of masses, the histogram of counts and two buffers of candidates.
size_t top_p_renorm_probs_workspace(const Call& call) {
  const size_t rows = call["probs"].size(0);
  const auto part = [rows](size_t row_bytes) { return (rows * row_bytes + 255) / 256 * 256; };
  return part(sizeof(air::Counter<float>)) + part(air::NUM_BUCKETS * sizeof(air::HisT<true, float>)) +
         part(air::NUM_BUCKETS * sizeof(air::IdxT)) +
         2 * part(air::calcBufLen<float>(call["probs"].size(1)) * sizeof(float));
}
