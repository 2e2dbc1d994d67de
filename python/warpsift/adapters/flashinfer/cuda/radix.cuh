// FlashInfer's radix top-k, which takes 16-bit elements too.
#pragma once

#define ELEMENT_BYTES 2
#include "common.cuh"
// topk.cuh needs math.cuh first.
#include <flashinfer/math.cuh>
#include <flashinfer/topk.cuh>

/// The state that blocks of one row share, at the start of the workspace.
inline flashinfer::sampling::RadixRowState* row_states(const Call& call) {
  return call["workspace"].data<flashinfer::sampling::RadixRowState>();
}
