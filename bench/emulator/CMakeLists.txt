if(NOT WARPSIFT_FLASHINFER_DATA)
  return()
endif()

# FlashInfer's samplers as a plugin, with the flags of its own build. The emulator needs only their PTX.
set(WARPSIFT_PTX_ARCHITECTURE 90)
set(WARPSIFT_GPU_ARCHITECTURES "")
warpsift_add_plugin(bench-emulator-kernels flashinfer_samplers.cu)
set_target_properties(bench-emulator-kernels PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_compile_options(bench-emulator-kernels PRIVATE -use_fast_math -DNDEBUG --expt-relaxed-constexpr -w)
foreach(folder include cccl/cub cccl/libcudacxx/include cccl/thrust)
  target_include_directories(bench-emulator-kernels PRIVATE ${WARPSIFT_FLASHINFER_DATA}/${folder})
endforeach()

add_executable(bench-emulator main.cpp)
target_link_libraries(bench-emulator PRIVATE warpsift_emulator fmt::fmt ${CMAKE_DL_LIBS})
add_dependencies(bench-emulator bench-emulator-kernels)
