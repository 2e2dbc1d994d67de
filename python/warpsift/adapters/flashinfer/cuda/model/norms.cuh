// FlashInfer's RMS norms, which take 16-bit elements.
#pragma once

#define ELEMENT_BYTES 2
#include "../common.cuh"
// The dispatch of vector widths must be replaced first.
#include <flashinfer/norm.cuh>

/// Whether the call asks for the function's Gemma twin.
inline bool is_gemma(const Call& call) { return call["unit_offset"].scalar<bool>(); }
