set(WARPSIFT_PTX_ARCHITECTURE 80 CACHE STRING "The oldest GPU that plugins run on; they embed PTX for it")
set(WARPSIFT_GPU_ARCHITECTURES 90 CACHE STRING "GPUs that get machine code and PTX compiled for them")

# warpsift_add_plugin(NAME [COMPILE_ONCE] SOURCE...) builds NAME.so, which runs on a GPU and on the emulator.
#
# The sources are compiled for each architecture, so that each GPU runs its own `__CUDA_ARCH__` branches.
# COMPILE_ONCE is for sources without such branches: all their machine code comes from the oldest PTX.
#
# The emulator stands in for the shared CUDA runtime and reads the plugin's PTX, so a plugin links shared cudart
# and embeds uncompressed PTX. Line info lets a finding name the kernel's source line.
function(warpsift_add_plugin name)
  cmake_parse_arguments(plugin COMPILE_ONCE "" "" ${ARGN})
  add_library(${name} MODULE ${plugin_UNPARSED_ARGUMENTS})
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
    # Code for a target with a suffix, such as 90a, can only come from that target's own PTX.
    if(plugin_COMPILE_ONCE AND gpu MATCHES "^[0-9]+$")
      list(APPEND flags -gencode=arch=${ptx},code=sm_${gpu})
    else()
      list(APPEND flags -gencode=arch=compute_${gpu},code=compute_${gpu} -gencode=arch=compute_${gpu},code=sm_${gpu})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES flags)
  target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")
endfunction()
