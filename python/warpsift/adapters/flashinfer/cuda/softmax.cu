#include "common.cuh"
// This must follow common.cuh, which limits the kernels that it instantiates.
#include <flashinfer/sampling.cuh>

void softmax(const Call& call, const Options& options) {
  const Tensor logits = call["logits"];
  const Setting<float> temperature(call.find("temperature"), 1);
  require(flashinfer::sampling::OnlineSoftmax<float>(
      logits.data<float>(), call["out"].data<float>(), logits.size(0), logits.size(1), temperature.array,
      temperature.value, call["workspace"].data(), scratch_bytes, options.enable_pdl, call.stream()));
}

size_t softmax_workspace(const Call&) { return scratch_bytes; }
