warpsift_add_plugin(broken broken.cu)
set_target_properties(broken PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)

warpsift_add_tests(harness_tests warpsift_supervisor)
target_sources(harness_tests PRIVATE command.cpp)
add_dependencies(harness_tests product broken)

warpsift_add_plugin(version_1 ../releases/1/plugin.cu)
set_target_properties(version_1 PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
add_dependencies(harness_tests version_1)
target_compile_definitions(harness_tests PRIVATE RELEASES="${PROJECT_SOURCE_DIR}/tests/releases")
