warpsift_add_fault(slot-offset-wrap ON_DEMAND FIDELITY faithful ENTRY kv_scatter SOURCES kernels/faults/kv/scatter.cu)
warpsift_add_fault(combine-offset-wrap ON_DEMAND FIDELITY transposed ENTRY dispatcher_combine
  SOURCES kernels/dispatcher/combine/entry.cpp kernels/dispatcher/combine/combine.cu)
warpsift_add_fault(select-offset-wrap ON_DEMAND FIDELITY faithful ENTRY sampler_select
  SOURCES kernels/sampler/select/entry.cpp kernels/sampler/select/top_k.cu)
warpsift_add_fault(logits-offset-wrap ON_DEMAND FIDELITY transposed ENTRY sampler_greedy
  SOURCES kernels/faults/offsets/greedy.cu)
