# FAMILY/OP/entry.cpp defines `plugin::Entry kernels::FAMILY_OP()`, and so adds an entry point. A further one for the
# same op is FAMILY/OP/NAME_entry.cpp, which defines `FAMILY_OP_NAME()`.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cu *.cpp)
list(FILTER sources EXCLUDE REGEX "/kernels/faults/")

set(entries ${sources})
list(FILTER entries INCLUDE REGEX "entry\\.cpp$")
list(TRANSFORM entries REPLACE ".*/([a-z]+)/([a-z]+)/([a-z_]*)entry\\.cpp$" "\\1_\\2_\\3()")
list(TRANSFORM entries REPLACE "_\\(" "(")
list(TRANSFORM entries REPLACE ".+" "plugin::Entry \\0" OUTPUT_VARIABLE declarations)
list(TRANSFORM entries PREPEND "warpsift::kernels::")
list(JOIN entries ", " entries)
configure_file(builtin.cpp.in builtin.cpp @ONLY)

warpsift_add_plugin(builtin ${CMAKE_CURRENT_BINARY_DIR}/builtin.cpp ${sources})
set_target_properties(builtin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${WARPSIFT_LIB_DIR})
warpsift_finds_libraries_in(builtin cuda)

add_subdirectory(faults)
