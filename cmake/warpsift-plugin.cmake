set(WARPSIFT_PTX_ARCHITECTURE 80 CACHE STRING "Plugins embed PTX for this architecture; later GPUs and the emulator run it")
set(WARPSIFT_GPU_ARCHITECTURES 90 CACHE STRING "GPUs that get machine code and so skip the driver's compile step")

# warpsift_add_plugin(NAME SOURCE...) builds NAME.so, which runs on a GPU and on the emulator.
#
# The emulator stands in for the shared CUDA runtime and reads the plugin's PTX, so a plugin links shared cudart
# and embeds uncompressed PTX. Line info lets a finding name the kernel's source line.
function(warpsift_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_link_libraries(${name} PRIVATE warpsift::abi)
  target_compile_features(${name} PRIVATE cxx_std_17 cuda_std_17)
  set_target_properties(${name} PROPERTIES
    PREFIX ""
    LINKER_LANGUAGE CUDA
    CUDA_ARCHITECTURES OFF
    CUDA_RUNTIME_LIBRARY Shared
    CUDA_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden)
  set(ptx compute_${WARPSIFT_PTX_ARCHITECTURE})
  set(flags -lineinfo --no-compress -gencode=arch=${ptx},code=${ptx})
  foreach(gpu IN LISTS WARPSIFT_GPU_ARCHITECTURES)
    list(APPEND flags -gencode=arch=${ptx},code=sm_${gpu})
  endforeach()
  target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")
endfunction()
