cmake_minimum_required(VERSION 3.22...3.31)

# Plugins name their own architectures (cmake/warpsift-plugin.cmake).
set(CMAKE_CUDA_ARCHITECTURES OFF)
project(warpsift VERSION 0.1.0 LANGUAGES C CXX CUDA)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the layout of an installation, so the program finds its parts one way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(WARPSIFT_LIB_DIR ${PROJECT_BINARY_DIR}/lib/warpsift)
set(WARPSIFT_SHARE_DIR ${PROJECT_BINARY_DIR}/share/warpsift)

# A case must expand to the same bits everywhere, so the compiler may not fuse a multiply and an add.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-ffp-contract=off>")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(WARPSIFT_MARCH x86-64-v3 CACHE STRING "Processor level of the host code")
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-march=${WARPSIFT_MARCH}>)
endif()
include_directories(${PROJECT_SOURCE_DIR})

option(WARPSIFT_SANITIZE "Build the host code with ASan and UBSan, and the fuzzers of the readers" OFF)
if(WARPSIFT_SANITIZE)
  # A null pointer crashes its test anyway, and checking each one slows both the build and the run.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize=null -fno-sanitize-recover=all)
  set(under_test $<AND:$<COMPILE_LANGUAGE:CXX>,$<NOT:$<BOOL:$<TARGET_PROPERTY:WARPSIFT_TEST_BODY>>>>)
  add_compile_options("$<${under_test}:-Og;-g1;${sanitizers}>")
  add_link_options("$<$<LINK_LANGUAGE:CXX>:${sanitizers}>")
endif()

find_package(CUDAToolkit 13 REQUIRED)
find_package(Boost 1.81 REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)
find_package(Threads REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
find_library(XXHASH_LIBRARY NAMES libxxhash.a xxhash REQUIRED)

add_library(warpsift_abi INTERFACE)
add_library(warpsift::abi ALIAS warpsift_abi)
target_include_directories(warpsift_abi INTERFACE ${PROJECT_SOURCE_DIR}/include ${DLPACK_INCLUDE_DIR})
# A package holds machine code for each generation of data-centre GPU. The presets for development name only one.
set(WARPSIFT_GPU_ARCHITECTURES "80;90;100" CACHE STRING "GPUs that get machine code and PTX compiled for them")
include(cmake/warpsift-plugin.cmake)
include(cmake/rpath.cmake)

include(CTest)
foreach(part model generators reference reports emulator kernels harness bench)
  add_subdirectory(${part})
endforeach()
include(cmake/layout.cmake)
include(cmake/install.cmake)

include(cmake/unity.cmake)
warpsift_unify(warpsift_model warpsift_generators warpsift_reference warpsift_reports warpsift_interpreter
  warpsift_emulator warpsift_ops warpsift_shared warpsift_search warpsift_supervisor warpsift_worker warpsift
  warpsift_tensor_files)

# All that a user runs, without the tests.
add_custom_target(product)
add_dependencies(product warpsift warpsift_emulator_cuda12 warpsift_emulator_driver builtin fault_greedy-tie
  fault_pivot-fallback fault_ep1-padding fault_inherited-block-rewrite)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
