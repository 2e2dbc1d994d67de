#include <flashinfer/air_top_p.cuh>
#include <flashinfer/sampling.cuh>
#include <warpsift/call.hpp>

#include "bench/kernels/flashinfer_sampler.hpp"

namespace warpsift::bench {

namespace sampling = flashinfer::sampling;
using plugin::require;

void FlashInfer::softmax(float* logits, int vocab, float* probs) const {
  require(sampling::OnlineSoftmax<float>(logits, probs, rows, vocab, nullptr, 1, scratch, scratch_bytes,
                                         /*enable_pdl=*/true, stream));
}

void FlashInfer::top_k_mask(float* logits, int vocab, int32_t* top_k, float* masked) const {
  require(sampling::RadixTopKMaskLogitsMultiCTA<float, int32_t>(
      logits, masked, top_k, rows, 0, vocab, static_cast<sampling::RadixRowState*>(state), stream));
}

void FlashInfer::top_k(float* logits, int vocab, int k, bool deterministic, float* values,
                       int32_t* indices) const {
  require(sampling::TopKDispatch<float, int32_t>(
      logits, indices, values, rows, k, vocab, static_cast<sampling::RadixRowState*>(state),
      /*sorted_output=*/false, deterministic, sampling::TopKTieBreak::None, stream));
}

void FlashInfer::top_p_renorm(float* probs, int vocab, float* top_p, float* renormalised) const {
  require(sampling::air_top_p::AirTopPRenormProb<false, float>(probs, renormalised, top_p, rows, 0, vocab,
                                                               scratch, stream));
}

void FlashInfer::top_p_sample(float* probs, int vocab, float* top_p, uint64_t seed, int32_t* tokens,
                              bool* valid) const {
  require(sampling::TopPSamplingFromProb<float, int32_t>(probs, tokens, valid, nullptr, top_p, rows, 0, vocab,
                                                         /*deterministic=*/false, nullptr, seed, nullptr, 0,
                                                         stream));
}

void FlashInfer::joint_sample(float* probs, int vocab, int32_t* top_k, float* top_p, uint64_t seed,
                              int32_t* tokens, bool* valid) const {
  require(sampling::TopKTopPSamplingFromProb<float, int32_t>(probs, top_k, top_p, tokens, valid, nullptr,
                                                             rows, 0, 0, vocab, /*deterministic=*/false,
                                                             nullptr, seed, nullptr, 0, stream));
}

}  // namespace warpsift::bench
