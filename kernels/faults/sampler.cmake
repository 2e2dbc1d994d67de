file(GLOB sampler_kernels CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/kernels/sampler/common/*.cu)
warpsift_add_fault(greedy-tie ENTRY sampler_sample
  SOURCES ${sampler_kernels} kernels/sampler/common/sampler.cpp kernels/sampler/sample/entry.cpp)

warpsift_add_fault(pivot-fallback ENTRY sampler_filter SOURCES kernels/faults/pivot-fallback.cu)

# add_sampler_faults(BASE ENTRY ID...): faithful patches of one of the small kernels in sampler/.
function(add_sampler_faults base entry)
  foreach(id IN LISTS ARGN)
    warpsift_add_fault(${id} ON_DEMAND FIDELITY faithful ENTRY ${entry} SOURCES kernels/faults/sampler/${base}.cu)
  endforeach()
endfunction()

add_sampler_faults(inverse_cdf sample_by_uniforms vector-width short-mass)
add_sampler_faults(inverse_cdf sample_by_seed nan-row-index frozen-seed)
add_sampler_faults(bisection bisect_logits masked-row-hang row-stride)
add_sampler_faults(bisection bisect_probs stuck-bisection)
add_sampler_faults(softmax cached_softmax softmax-tail-read)
add_sampler_faults(gumbel sample_by_gumbel scratch-race)
warpsift_add_fault(closed-uniform ON_DEMAND FIDELITY transposed ENTRY sample_by_hash
  SOURCES kernels/faults/sampler/hashed_gumbel.cu)
add_sampler_faults(split_rows split_rows grid-barrier-reset)
add_sampler_faults(sorted_top_p sorted_top_p top-p-never-reached)
warpsift_add_fault(modulo-bias ON_DEMAND DIFFICULTY slow FIDELITY transposed ENTRY sample_by_seed
  SOURCES kernels/faults/sampler/inverse_cdf.cu)

set(select_sources kernels/sampler/select/entry.cpp kernels/sampler/select/top_k.cu)
foreach(id IN ITEMS ragged-tail candidate-overflow)
  warpsift_add_fault(${id} ON_DEMAND FIDELITY faithful ENTRY sampler_select SOURCES ${select_sources})
endforeach()

set(verify_sources kernels/sampler/verify/entry.cpp kernels/sampler/verify/chain.cu)
foreach(id IN ITEMS residual-position reused-uniform draft-sentinel zero-coin)
  warpsift_add_fault(${id} ON_DEMAND FIDELITY faithful ENTRY sampler_verify SOURCES ${verify_sources})
endforeach()
warpsift_add_fault(nan-argmax ON_DEMAND FIDELITY transposed ENTRY sampler_verify SOURCES ${verify_sources})
