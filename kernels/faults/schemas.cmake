# Faults in ops that schemas define. Each source is a whole plugin.
warpsift_add_fault(stale-token-mask ON_DEMAND FIDELITY faithful SOURCES templates/sampler.process.cu)
warpsift_add_fault(allow-list-race ON_DEMAND FIDELITY transposed SOURCES templates/sampler.process.cu)
warpsift_add_fault(prompt-penalized ON_DEMAND FIDELITY faithful SOURCES templates/sampler.process.cu)
warpsift_add_fault(swapped-mask-strides ON_DEMAND FIDELITY faithful SOURCES templates/sampler.process.cu)

warpsift_add_fault(tied-rank ON_DEMAND FIDELITY faithful SOURCES templates/sampler.logprobs.cu)
warpsift_add_fault(masked-slice-nan ON_DEMAND FIDELITY transposed SOURCES templates/sampler.logprobs.cu)
warpsift_add_fault(logprob-offset-wrap ON_DEMAND FIDELITY transposed SOURCES templates/sampler.logprobs.cu)

warpsift_add_fault(table-width-overread ON_DEMAND FIDELITY transposed SOURCES templates/kv.slots.cu)
warpsift_add_fault(draft-slot-clamp ON_DEMAND FIDELITY faithful SOURCES templates/kv.slots.cu)
warpsift_add_fault(last-page-length ON_DEMAND FIDELITY faithful SOURCES templates/kv.slots.cu)
warpsift_add_fault(eager-page ON_DEMAND FIDELITY faithful SOURCES templates/kv.slots.cu)

warpsift_add_fault(packed-zero-stride ON_DEMAND FIDELITY faithful SOURCES templates/kv.copy.cu)
warpsift_add_fault(vector-offset-truncation ON_DEMAND FIDELITY transposed SOURCES templates/kv.copy.cu)
warpsift_add_fault(unaligned-destination ON_DEMAND FIDELITY transposed SOURCES templates/kv.copy.cu)

warpsift_add_fault(value-padding-nan ON_DEMAND FIDELITY faithful SOURCES templates/kv.attend.cu)
warpsift_add_fault(finite-score-floor ON_DEMAND FIDELITY faithful SOURCES templates/kv.attend.cu)
warpsift_add_fault(head-tile-group ON_DEMAND FIDELITY faithful SOURCES templates/kv.attend.cu)
warpsift_add_fault(window-radius ON_DEMAND FIDELITY faithful SOURCES templates/kv.attend.cu)

warpsift_add_fault(zero-group-scale ON_DEMAND FIDELITY faithful SOURCES templates/layer.quantize.cu)
warpsift_add_fault(floor-after-rounding ON_DEMAND FIDELITY faithful SOURCES templates/layer.quantize.cu)
warpsift_add_fault(partial-group-block ON_DEMAND FIDELITY faithful SOURCES templates/layer.quantize.cu)
warpsift_add_fault(warp-max-race ON_DEMAND FIDELITY transposed SOURCES templates/layer.quantize.cu)

warpsift_add_fault(odd-row-overrun ON_DEMAND FIDELITY faithful SOURCES templates/layer.rms_norm.cu)
warpsift_add_fault(half-variance ON_DEMAND FIDELITY faithful SOURCES templates/layer.rms_norm.cu)
warpsift_add_fault(shared-row-alignment ON_DEMAND FIDELITY faithful SOURCES templates/layer.rms_norm.cu)

warpsift_add_fault(whole-head-rotary ON_DEMAND FIDELITY transposed SOURCES templates/layer.rope.cu)
warpsift_add_fault(key-head-count ON_DEMAND FIDELITY transposed SOURCES templates/layer.rope.cu)

warpsift_add_fault(fused-row-offset ON_DEMAND FIDELITY transposed SOURCES kernels/faults/kv/fused_writer.cu)
warpsift_add_fault(fused-slot-wrap ON_DEMAND FIDELITY transposed SOURCES kernels/faults/kv/fused_writer.cu)
