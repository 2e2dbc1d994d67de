set(permute ENTRY dispatcher_permute SOURCES kernels/dispatcher/permute/entry.cpp kernels/dispatcher/permute/permute.cu)
warpsift_add_fault(ep1-padding ${permute})
warpsift_add_fault(routed-padding ON_DEMAND FIDELITY faithful ${permute})
warpsift_add_fault(route-map-overread ON_DEMAND FIDELITY transposed ${permute})

set(route ENTRY dispatcher_route SOURCES kernels/dispatcher/route/entry.cpp kernels/dispatcher/route/route.cu)
foreach(id nan-duplicate-experts group-mask-zero weight-underflow expert-count-unhandled)
  warpsift_add_fault(${id} ON_DEMAND FIDELITY faithful ${route})
endforeach()
warpsift_add_fault(power-of-two-only ON_DEMAND FIDELITY transposed ${route})

set(align ENTRY dispatcher_align SOURCES kernels/dispatcher/align/entry.cpp kernels/dispatcher/align/align.cu)
warpsift_add_fault(foreign-expert-sentinel ON_DEMAND FIDELITY faithful ${align})
warpsift_add_fault(prefix-race ON_DEMAND FIDELITY faithful ${align})
warpsift_add_fault(empty-batch ON_DEMAND FIDELITY transposed ${align})

warpsift_add_fault(align-capacity ON_DEMAND FIDELITY faithful ENTRY dispatcher_tally
  SOURCES kernels/faults/dispatcher/tally.cu)
