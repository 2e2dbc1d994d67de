add_subdirectory(allclose EXCLUDE_FROM_ALL)
add_subdirectory(kernels EXCLUDE_FROM_ALL)
add_subdirectory(emulator EXCLUDE_FROM_ALL)

warpsift_add_plugin(bench-hanging COMPILE_ONCE hanging.cu)
set_target_properties(bench-hanging PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench EXCLUDE_FROM_ALL ON)
