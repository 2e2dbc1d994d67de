# FAMILY/VERB_entry.cpp or .cu defines `plugin::Entry kernels::FAMILY_VERB()`, and so adds an entry point.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cu *.cpp)
list(FILTER sources EXCLUDE REGEX "/kernels/faults/")

set(entries ${sources})
list(FILTER entries INCLUDE REGEX "_entry\\.[a-z]+$")
list(TRANSFORM entries REPLACE ".*/([a-z]+)/([a-z_]+)_entry\\.[a-z]+$" "\\1_\\2()")
list(TRANSFORM entries REPLACE ".+" "plugin::Entry \\0" OUTPUT_VARIABLE declarations)
list(TRANSFORM entries PREPEND "warpsift::kernels::")
list(JOIN entries ", " entries)
configure_file(builtin.cpp.in builtin.cpp @ONLY)

warpsift_add_plugin(builtin ${CMAKE_CURRENT_BINARY_DIR}/builtin.cpp ${sources})
set_target_properties(builtin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${WARPSIFT_LIB_DIR})

add_subdirectory(faults)
