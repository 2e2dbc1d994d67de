warpsift_add_fault(slot-offset-wrap ON_DEMAND FIDELITY faithful ENTRY kv_scatter SOURCES kernels/faults/kv/scatter.cu)
warpsift_add_fault(combine-offset-wrap ON_DEMAND FIDELITY transposed ENTRY dispatcher_combine
  SOURCES kernels/dispatcher/combine_entry.cpp kernels/dispatcher/combine.cu)
