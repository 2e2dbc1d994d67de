// FlashInfer's RMS norms, which take 16-bit elements.
#pragma once

#define ELEMENT_BYTES 2
#include "../common.cuh"
// This must follow common.cuh, which replaces its dispatch of vector widths.
#include <flashinfer/norm.cuh>

/// Whether the call asks for the Gemma variant, which adds 1 to the weight.
inline bool is_gemma(const Call& call) { return call["unit_offset"].scalar<bool>(); }
