# The ops and how one case runs: shared by the supervisor and its workers.
file(GLOB makers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ops ops/*.cpp)
list(TRANSFORM makers REPLACE "\\.cpp$" "()")
list(TRANSFORM makers PREPEND "Op " OUTPUT_VARIABLE declarations)
list(JOIN makers ", " makers)
configure_file(ops/registry.cpp.in registry.cpp @ONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ops/*.cpp run/*.cpp)
add_library(warpsift_ops STATIC op.cpp ${CMAKE_CURRENT_BINARY_DIR}/registry.cpp ${sources})
target_link_libraries(warpsift_ops PUBLIC warpsift_generators warpsift_reference)
