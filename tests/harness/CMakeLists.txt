warpsift_add_plugin(broken COMPILE_ONCE broken.cu)
set_target_properties(broken PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

warpsift_add_tests(harness_tests warpsift_supervisor warpsift_search)
target_sources(harness_tests PRIVATE command.cpp)
add_dependencies(harness_tests product broken)

warpsift_add_plugin(version_1 COMPILE_ONCE ../releases/1/plugin.cu)
set_target_properties(version_1 PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
add_dependencies(harness_tests version_1)
target_compile_definitions(harness_tests PRIVATE RELEASES="${PROJECT_SOURCE_DIR}/tests/releases")

# These kernels are built as a user builds them, from sm_80's PTX alone, and for a GPU newer than an H100.
function(add_device_faults name oldest gpus)
  set(WARPSIFT_PTX_ARCHITECTURE ${oldest})
  set(WARPSIFT_GPU_ARCHITECTURES "${gpus}")
  warpsift_add_plugin(${name} ${ARGN} device_faults.cu)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
  add_dependencies(harness_tests ${name})
endfunction()
add_device_faults(device_faults 80 90)
add_device_faults(device_faults_sm80 80 90 COMPILE_ONCE)
add_device_faults(device_faults_sm120 120 "")
target_include_directories(harness_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
