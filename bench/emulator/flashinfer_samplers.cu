#include <flashinfer/sampling.cuh>

#include "bench/emulator/samplers.hpp"

namespace sampling = flashinfer::sampling;

cudaError_t sample_top_k(float* probabilities, int* token, bool* valid, uint32_t k, uint32_t vocabulary,
                         uint64_t seed) {
  return sampling::TopKSamplingFromProb<float, int>(probabilities, token, valid, nullptr, nullptr, 1, k,
                                                    vocabulary, true, nullptr, seed, nullptr, 0);
}

// These never run. They give the plugin a real one's size, on which the time to a first launch depends.
extern "C" __attribute__((visibility("default"))) const void* const other_samplers[] = {
    reinterpret_cast<const void*>(sampling::SamplingFromProb<float, int>),
    reinterpret_cast<const void*>(sampling::SamplingFromLogits<float, int>),
    reinterpret_cast<const void*>(sampling::TopPSamplingFromProb<float, int>),
    reinterpret_cast<const void*>(sampling::MinPSamplingFromProb<float, int>),
    reinterpret_cast<const void*>(sampling::TopKTopPSamplingFromProb<float, int>),
    reinterpret_cast<const void*>(sampling::TopPRenormProb<float>),
    reinterpret_cast<const void*>(sampling::OnlineSoftmax<float>),
    reinterpret_cast<const void*>(sampling::ChainSpeculativeSampling<float, int>),
};
