#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

/// Draws one token from the `k` most probable of one row, with FlashInfer's TopKSamplingFromProb.
extern "C" __attribute__((visibility("default"))) cudaError_t sample_top_k(float* probabilities, int* token,
                                                                           bool* valid, uint32_t k,
                                                                           uint32_t vocabulary,
                                                                           uint64_t seed);
