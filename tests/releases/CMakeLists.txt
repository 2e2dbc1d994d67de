# The pinned cases of each release are kept compressed, and are unpacked into the build tree.
file(GLOB archives CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */pins.tar.xz)
foreach(archive IN LISTS archives)
  cmake_path(GET archive PARENT_PATH release)
  file(ARCHIVE_EXTRACT INPUT ${CMAKE_CURRENT_SOURCE_DIR}/${archive} DESTINATION ${CMAKE_CURRENT_BINARY_DIR}/${release})
endforeach()

add_library(release_pins STATIC pins.cpp)
target_link_libraries(release_pins PUBLIC warpsift_shared)

warpsift_add_tests(release_tests release_pins)
target_compile_definitions(release_tests PRIVATE PINS="${CMAKE_CURRENT_BINARY_DIR}")

add_executable(write_pins EXCLUDE_FROM_ALL write_pins.cpp)
target_link_libraries(write_pins PRIVATE release_pins warpsift_supervisor)
