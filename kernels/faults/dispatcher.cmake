warpsift_add_fault(ep1-padding ENTRY dispatcher_permute
  SOURCES kernels/dispatcher/permute_entry.cpp kernels/dispatcher/permute.cu)
