add_library(warpsift_ptx STATIC ptx/type.cpp ptx/lexer.cpp ptx/grammar.cpp ptx/read_module.cpp ptx/read_body.cpp)
target_link_libraries(warpsift_ptx PRIVATE fmt::fmt)

file(GLOB machine_sources CONFIGURE_DEPENDS machine/*.cpp instructions/*.cpp)
file(GLOB decoder_sources CONFIGURE_DEPENDS decoder/*.cpp)
add_library(warpsift_interpreter STATIC ${machine_sources} ${decoder_sources})
target_link_libraries(warpsift_interpreter PUBLIC warpsift_ptx Boost::headers PRIVATE fmt::fmt)
# Registers are untyped, integers wrap and nothing traps, as on a GPU. Loops over the lanes must vectorise.
target_compile_options(warpsift_interpreter PRIVATE -fno-strict-aliasing -fwrapv -fno-trapping-math -fno-math-errno)
set_source_files_properties(${machine_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# Writes a C file with a weak definition of each function that LIBRARY exports, which calls warpsift_lacks_call.
# Frameworks link many calls that they never make, and must still load.
function(warpsift_stubs result library)
  execute_process(COMMAND ${CMAKE_NM} --dynamic --defined-only ${library} OUTPUT_VARIABLE symbols
    COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL " T _*cu[A-Za-z0-9_]+" names "${symbols}")
  list(TRANSFORM names REPLACE " T (.*)" "STUB(\\1)")
  list(JOIN names "\n" stubs)
  set(${result} ${CMAKE_CURRENT_BINARY_DIR}/${result}.c PARENT_SCOPE)
  configure_file(stubs.c.in ${result}.c @ONLY)
endfunction()

# The stand-in has the real runtime's soname and symbol version, so the loader binds a plugin to it.
set(soname libcudart.so.${CUDAToolkit_VERSION_MAJOR})
set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports.map)
file(CONFIGURE OUTPUT ${exports} CONTENT "${soname} { global: cuda*; __cuda*; warpsift_emulator_*; local: *; };\n")

file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
warpsift_stubs(runtime_stubs ${CUDA_cudart_LIBRARY})
add_library(warpsift_emulator SHARED ${runtime_sources} ${runtime_stubs})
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

# A stand-in for the driver, which torch asks about its context. Any other caller has bypassed the emulator.
find_file(CUDA_DRIVER_STUB stubs/libcuda.so HINTS ${CUDAToolkit_LIBRARY_DIR} REQUIRED)
warpsift_stubs(driver_stubs ${CUDA_DRIVER_STUB})
add_library(warpsift_emulator_driver SHARED driver.cpp ${driver_stubs})
target_link_libraries(warpsift_emulator_driver PRIVATE warpsift_emulator fmt::fmt ${CMAKE_DL_LIBS})
set_target_properties(warpsift_emulator_driver PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${WARPSIFT_LIB_DIR}/emulator/driver
  BUILD_RPATH "$ORIGIN/..;$ORIGIN/../..")
