# Faults that need several rare conditions at once. tests/faults/hard.jsonl has a case that shows each.
function(add_hard_fault id fidelity)
  warpsift_add_fault(${id} ON_DEMAND DIFFICULTY hard FIDELITY ${fidelity} ${ARGN})
endfunction()

set(radix_rows SOURCES kernels/faults/sampler/radix_rows.cu)
add_hard_fault(skipped-row-histogram scaled ENTRY radix_mask ${radix_rows})
add_hard_fault(short-row-histogram scaled ENTRY radix_select ${radix_rows})
add_hard_fault(empty-last-chunks transposed ENTRY radix_mask ${radix_rows})
add_hard_fault(small-batch-residency scaled ENTRY radix_select ${radix_rows})
add_hard_fault(prologue-overrun transposed ENTRY radix_select ${radix_rows})

set(top_k ENTRY sampler_select SOURCES kernels/sampler/select/entry.cpp kernels/sampler/select/top_k.cu)
add_hard_fault(run-boundary transposed ${top_k})
add_hard_fault(tall-batch-shortlist scaled ${top_k})

add_hard_fault(full-last-tile transposed SOURCES templates/sampler.process.cu)
add_hard_fault(undercounted-fit transposed SOURCES templates/sampler.logprobs.cu)

add_hard_fault(total-thread faithful ENTRY dispatcher_tally SOURCES kernels/faults/dispatcher/tally.cu)
add_hard_fault(tall-batch-gate scaled ENTRY dispatcher_route
  SOURCES kernels/dispatcher/route/entry.cpp kernels/dispatcher/route/route.cu)
add_hard_fault(uneven-chunks transposed ENTRY dispatcher_combine
  SOURCES kernels/dispatcher/combine/entry.cpp kernels/dispatcher/combine/combine.cu)

set(split_decode ENTRY kv_split_decode SOURCES kernels/faults/kv/split_decode.cu)
add_hard_fault(window-partitions faithful ${split_decode})
add_hard_fault(split-buffer faithful ${split_decode})
add_hard_fault(draft-grid-limit transposed SOURCES templates/kv.slots.cu)

add_hard_fault(row-loop-race transposed SOURCES templates/layer.rms_norm.cu)
add_hard_fault(opt-in-window transposed SOURCES templates/layer.rms_norm.cu)
add_hard_fault(tall-batch-sum-order scaled SOURCES templates/layer.rms_norm.cu)
add_hard_fault(groups-per-warp faithful SOURCES templates/layer.quantize.cu)
add_hard_fault(magic-division transposed SOURCES templates/layer.rope.cu)
