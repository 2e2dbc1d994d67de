set(kv_prefix_sources
  kernels/kv/prefix/block_hash.cpp
  kernels/kv/prefix/block_manager.cpp
  kernels/kv/prefix/block_pool.cpp
  kernels/kv/prefix/entry.cpp
  kernels/kv/write/write.cu)

warpsift_add_fault(inherited-block-rewrite ENTRY kv_prefix SOURCES ${kv_prefix_sources})
foreach(id matched-block-rewrite table-tail-sentinel padded-table-row linear-block-hash)
  warpsift_add_fault(${id} ON_DEMAND FIDELITY faithful ENTRY kv_prefix SOURCES ${kv_prefix_sources})
endforeach()

set(kv_append ENTRY kv_append SOURCES kernels/faults/kv/append.cu)
warpsift_add_fault(dense-cache-stride ON_DEMAND FIDELITY faithful ${kv_append})
warpsift_add_fault(stored-padding ON_DEMAND FIDELITY transposed ${kv_append})
warpsift_add_fault(index-width ON_DEMAND FIDELITY transposed ${kv_append})

set(kv_scatter ENTRY kv_scatter SOURCES kernels/faults/kv/scatter.cu)
warpsift_add_fault(head-major-block-size ON_DEMAND FIDELITY transposed ${kv_scatter})
warpsift_add_fault(short-slot-list ON_DEMAND FIDELITY faithful ${kv_scatter})

warpsift_add_fault(mla-straddle ON_DEMAND FIDELITY faithful ENTRY kv_concat SOURCES kernels/faults/kv/concat.cu)
