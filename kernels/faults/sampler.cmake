file(GLOB sampler_kernels CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/kernels/sampler/*.cu)
warpsift_add_fault(greedy-tie ENTRY sampler_sample
  SOURCES ${sampler_kernels} kernels/sampler/sampler.cpp kernels/sampler/sample_entry.cpp)

warpsift_add_fault(pivot-fallback ENTRY sampler_filter SOURCES kernels/faults/pivot-fallback.cu)
