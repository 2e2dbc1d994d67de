add_library(warpsift_ptx STATIC ptx/type.cpp ptx/lexer.cpp ptx/grammar.cpp ptx/read_module.cpp ptx/read_body.cpp)
target_link_libraries(warpsift_ptx PRIVATE fmt::fmt)

file(GLOB machine_sources CONFIGURE_DEPENDS machine/*.cpp instructions/*.cpp)
file(GLOB decoder_sources CONFIGURE_DEPENDS decoder/*.cpp)
add_library(warpsift_interpreter STATIC ${machine_sources} ${decoder_sources})
target_link_libraries(warpsift_interpreter PUBLIC warpsift_ptx Boost::headers PRIVATE fmt::fmt)
# Registers are untyped, integers wrap and nothing traps, as on a GPU. Loops over the lanes must vectorise.
target_compile_options(warpsift_interpreter PRIVATE -fno-strict-aliasing -fwrapv -fno-trapping-math -fno-math-errno)
set_source_files_properties(${machine_sources} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# Writes a C file from TEMPLATE, which gives each function that LIBRARY exports a weak definition. Frameworks link many
# calls that they never make, and must still load.
function(warpsift_stubs result template library)
  execute_process(COMMAND ${CMAKE_NM} --dynamic --defined-only ${library} OUTPUT_VARIABLE symbols
    COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL " T _*cu[A-Za-z0-9_]+" names "${symbols}")
  list(TRANSFORM names REPLACE " T (.*)" "STUB(\\1)")
  list(JOIN names "\n" stubs)
  set(${result} ${CMAKE_CURRENT_BINARY_DIR}/${result}.c PARENT_SCOPE)
  configure_file(${template} ${result}.c @ONLY)
endfunction()

# A stand-in has the real runtime's soname and symbol version, so the loader binds a plugin to it.
function(warpsift_add_stand_in target major)
  set(exports ${CMAKE_CURRENT_BINARY_DIR}/exports-${major}.map)
  file(CONFIGURE OUTPUT ${exports}
    CONTENT "libcudart.so.${major} { global: cuda*; __cuda*; warpsift_emulator_*; local: *; };\n")
  add_library(${target} SHARED ${ARGN})
  target_include_directories(${target} SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports} LINKER:-Bsymbolic LINKER:--no-undefined)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME cudart
    SUFFIX .so.${major}
    LIBRARY_OUTPUT_DIRECTORY ${WARPSIFT_LIB_DIR}/emulator
    CXX_VISIBILITY_PRESET default
    LINK_DEPENDS ${exports})
  warpsift_finds_libraries_in(${target} . ..)
endfunction()

file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
warpsift_stubs(runtime_stubs stubs.c.in ${CUDA_cudart_LIBRARY})
warpsift_add_stand_in(warpsift_emulator 13 ${runtime_sources} ${runtime_stubs})
target_link_libraries(warpsift_emulator PRIVATE warpsift_interpreter fmt::fmt ${CMAKE_DL_LIBS})

warpsift_stubs(forwards cuda12/forwards.c.in ${CUDA_cudart_LIBRARY})
warpsift_add_stand_in(warpsift_emulator_cuda12 12 cuda12/differences.cpp ${forwards})
target_link_libraries(warpsift_emulator_cuda12 PRIVATE warpsift_emulator fmt::fmt)

# A stand-in for the driver, which torch asks about its context. Any other caller has bypassed the emulator.
find_file(CUDA_DRIVER_STUB stubs/libcuda.so HINTS ${CUDAToolkit_LIBRARY_DIR} REQUIRED)
warpsift_stubs(driver_stubs stubs.c.in ${CUDA_DRIVER_STUB})
add_library(warpsift_emulator_driver SHARED driver.cpp ${driver_stubs})
target_link_libraries(warpsift_emulator_driver PRIVATE warpsift_emulator fmt::fmt ${CMAKE_DL_LIBS})
set_target_properties(warpsift_emulator_driver PROPERTIES
  OUTPUT_NAME cuda
  SUFFIX .so.1
  LIBRARY_OUTPUT_DIRECTORY ${WARPSIFT_LIB_DIR}/emulator/driver)
warpsift_finds_libraries_in(warpsift_emulator_driver .. ../..)
