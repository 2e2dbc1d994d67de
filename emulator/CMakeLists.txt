add_library(warpsift_ptx STATIC ptx/type.cpp ptx/lexer.cpp ptx/grammar.cpp ptx/read_module.cpp ptx/read_body.cpp)
target_link_libraries(warpsift_ptx PRIVATE fmt::fmt)

file(GLOB machine_sources CONFIGURE_DEPENDS machine/*.cpp instructions/*.cpp)
file(GLOB decoder_sources CONFIGURE_DEPENDS decoder/*.cpp)
add_library(warpsift_interpreter STATIC ${machine_sources} ${decoder_sources})
target_link_libraries(warpsift_interpreter PUBLIC warpsift_ptx PRIVATE fmt::fmt)
# Registers are untyped, integers wrap and nothing traps, as on a GPU. Loops over the lanes must vectorise.
target_compile_options(warpsift_interpreter PRIVATE -fno-strict-aliasing -fwrapv -fno-trapping-math -fno-math-errno)
set_source_files_properties(${machine_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# The stand-in has the real runtime's soname and symbol version, so the loader binds a plugin to it.
set(soname libcudart.so.${CUDAToolkit_VERSION_MAJOR})
set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
file(CONFIGURE OUTPUT ${exports} CONTENT "${soname} { global: cuda*; __cuda*; warpsift_emulator_*; local: *; };\n")

file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
add_library(warpsift_emulator SHARED ${runtime_sources})
target_include_directories(warpsift_emulator SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(warpsift_emulator PRIVATE warpsift_interpreter fmt::fmt ${CMAKE_DL_LIBS})
target_link_options(warpsift_emulator PRIVATE LINKER:--version-script=${exports} LINKER:-Bsymbolic LINKER:--no-undefined)
set_target_properties(warpsift_emulator PROPERTIES
  OUTPUT_NAME cudart
  SOVERSION ${CUDAToolkit_VERSION_MAJOR}
  LIBRARY_OUTPUT_DIRECTORY ${WARPSIFT_LIB_DIR}/emulator
  BUILD_RPATH $ORIGIN/..
  CXX_VISIBILITY_PRESET default
  LINK_DEPENDS ${exports})
