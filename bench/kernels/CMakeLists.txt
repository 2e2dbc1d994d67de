set(WARPSIFT_FLASHINFER_DATA "" CACHE PATH "The flashinfer/data folder of FlashInfer's wheel, for the kernel benchmarks")
if(NOT WARPSIFT_FLASHINFER_DATA)
  return()
endif()

# warpsift_add_kernel_bench(NAME SOURCES file... FLASHINFER file...) builds bin/NAME.
#
# SOURCES are compiled as a plugin's are. FLASHINFER files include its headers and get the flags of its own build;
# they take minutes to compile, so they hold nothing else.
function(warpsift_add_kernel_bench name)
  cmake_parse_arguments(PARSE_ARGV 1 bench "" "" "SOURCES;FLASHINFER")
  add_executable(${name} ${bench_SOURCES} ${bench_FLASHINFER})
  target_link_libraries(${name} PRIVATE warpsift::abi)

  set(ours)
  set(theirs -use_fast_math -DNDEBUG -DFLASHINFER_ENABLE_F16 -DFLASHINFER_ENABLE_BF16 --expt-relaxed-constexpr -w)
  foreach(folder include cccl/cub cccl/libcudacxx/include cccl/thrust)
    list(APPEND theirs -I${WARPSIFT_FLASHINFER_DATA}/${folder})
  endforeach()
  foreach(gpu IN LISTS WARPSIFT_GPU_ARCHITECTURES)
    list(APPEND ours -gencode=arch=compute_${gpu},code=sm_${gpu})
    list(APPEND theirs -gencode=arch=compute_${gpu},code=sm_${gpu})
  endforeach()
  list(FILTER bench_SOURCES INCLUDE REGEX "\\.cu$")
  set_source_files_properties(${bench_SOURCES} PROPERTIES COMPILE_OPTIONS "${ours}")
  set_source_files_properties(${bench_FLASHINFER} PROPERTIES COMPILE_OPTIONS "${theirs}")
endfunction()

file(GLOB sampler_kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/sampler/common/*.cu)
warpsift_add_kernel_bench(bench-sampler
  SOURCES sampler.cu ${sampler_kernels} ${PROJECT_SOURCE_DIR}/kernels/sampler/common/sampler.cpp
  FLASHINFER flashinfer_sampler.cu)

file(GLOB mover_kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/kernels/dispatcher/*/*.cu ${PROJECT_SOURCE_DIR}/kernels/kv/*/*.cu)
warpsift_add_kernel_bench(bench-movers SOURCES movers.cu ${mover_kernels} FLASHINFER flashinfer_append.cu)
