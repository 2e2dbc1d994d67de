# PTX alone is quicker to build, and a GPU can compile it when it loads it. The tests expect an H100.
set(WARPSIFT_PTX_ARCHITECTURE 90)
set(WARPSIFT_GPU_ARCHITECTURES "")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/plugins)
warpsift_add_plugin(emulator_kernels plugins/language.cu plugins/faults.cu plugins/races.cu plugins/libraries.cu)

# Plugins that the emulator must refuse.
function(add_unfit_plugin name runtime)
  add_library(${name} MODULE plugins/minimal.cu)
  set_target_properties(${name} PROPERTIES PREFIX "" CUDA_RUNTIME_LIBRARY ${runtime})
  target_compile_options(${name} PRIVATE ${ARGN})
endfunction()
add_unfit_plugin(emulator_static_runtime Static --no-compress -gencode=arch=compute_90,code=compute_90)
add_unfit_plugin(emulator_compressed Shared -Xfatbin=-compress-all -gencode=arch=compute_90,code=compute_90)
add_unfit_plugin(emulator_without_ptx Shared -gencode=arch=compute_80,code=sm_90)

# conda's flags name a folder with NVIDIA's runtime, and the emulator must come before it.
string(PREPEND CMAKE_EXE_LINKER_FLAGS "-Wl,-rpath,\"${WARPSIFT_LIB_DIR}/emulator\" ")
warpsift_add_tests(emulator_tests warpsift_emulator warpsift_ptx ${CMAKE_DL_LIBS})
target_sources(emulator_tests PRIVATE support.cpp)
target_compile_options(emulator_tests PRIVATE -fwrapv)
target_compile_definitions(emulator_tests PRIVATE PLUGIN_FOLDER="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
add_dependencies(emulator_tests emulator_kernels emulator_static_runtime emulator_compressed emulator_without_ptx)
