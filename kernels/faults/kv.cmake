set(kv_prefix_sources
  kernels/kv/block_hash.cpp
  kernels/kv/block_manager.cpp
  kernels/kv/block_pool.cpp
  kernels/kv/prefix_entry.cpp
  kernels/kv/write.cu)

warpsift_add_fault(inherited-block-rewrite ENTRY kv_prefix SOURCES ${kv_prefix_sources})
