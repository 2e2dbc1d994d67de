# The ops and how one case runs: shared by the supervisor and its workers.
file(GLOB makers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ops ops/*/*/op.cpp)
list(TRANSFORM makers REPLACE "(.+)/(.+)/op\\.cpp" "\\1_\\2()")
list(TRANSFORM makers PREPEND "Op " OUTPUT_VARIABLE declarations)
list(JOIN makers ", " makers)
file(GLOB schemas CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/reference ${PROJECT_SOURCE_DIR}/reference/*/*/schema.cpp)
list(TRANSFORM schemas REPLACE "(.+)/(.+)/schema\\.cpp" "\\1_\\2()")
list(TRANSFORM schemas PREPEND "define::Op " OUTPUT_VARIABLE schema_declarations)
list(JOIN schemas ", " schemas)
configure_file(ops/registry.cpp.in registry.cpp @ONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ops/*.cpp run/*.cpp schema/*.cpp)
add_library(warpsift_ops STATIC op.cpp ${CMAKE_CURRENT_BINARY_DIR}/registry.cpp ${sources})
target_link_libraries(warpsift_ops PUBLIC warpsift_generators warpsift_reference)

# What the supervisor and a worker must agree on: the plan, how cases are drawn from it, and their messages.
find_package(rapidcheck REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS shared/*.cpp)
add_library(warpsift_shared STATIC ${sources})
target_link_libraries(warpsift_shared PUBLIC warpsift_ops PRIVATE rapidcheck)

# How the fuzzer chooses its cases.
file(GLOB sources CONFIGURE_DEPENDS search/*.cpp)
add_library(warpsift_search STATIC ${sources})
target_link_libraries(warpsift_search PUBLIC warpsift_shared)

# The supervisor links no CUDA and never loads a target. It mostly waits, so it is built for compile time.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS supervisor/*.cpp probe/*.cpp commands/*.cpp)
add_library(warpsift_supervisor STATIC ${sources})
target_link_libraries(warpsift_supervisor PUBLIC warpsift_shared warpsift_reports warpsift_tensor_files Threads::Threads)
target_compile_definitions(warpsift_supervisor PUBLIC WARPSIFT_VERSION="${PROJECT_VERSION}")
target_compile_options(warpsift_supervisor PRIVATE -Og)

find_package(CLI11 REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(warpsift main.cpp ${sources})
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
target_include_directories(warpsift SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
target_link_libraries(warpsift PRIVATE warpsift_supervisor CLI11::CLI11)
target_compile_options(warpsift PRIVATE -O0)
warpsift_finds_libraries_in(warpsift ../lib/warpsift)

# A worker opens the CUDA runtime only once it knows its device, so it takes just the headers.
file(GLOB clang_runtimes /usr/lib/llvm-*/lib/clang/*/lib/linux ${CMAKE_PREFIX_PATH}/lib/clang/*/lib/linux)
find_library(LIBFUZZER_LIBRARY clang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR} HINTS ${clang_runtimes} REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS worker/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
# Its own kernels are embedded as machine code, and as PTX for other GPUs. They fill cases, so they too may not fuse a
# multiply and an add.
set(nvcc ${CMAKE_CUDA_COMPILER} -fmad=false "$<$<BOOL:${CMAKE_CUDA_HOST_COMPILER}>:-ccbin=${CMAKE_CUDA_HOST_COMPILER}>")
list(TRANSFORM WARPSIFT_GPU_ARCHITECTURES REPLACE "([0-9]+).*" "-gencode=arch=compute_75,code=sm_\\1" OUTPUT_VARIABLE gpus)
find_program(BIN2C_PROGRAM bin2c HINTS ${CUDAToolkit_BIN_DIR} REQUIRED)
add_custom_command(OUTPUT kernels.c
  COMMAND ${nvcc} -ptx -std=c++20 -arch=compute_75 --expt-relaxed-constexpr -I${PROJECT_SOURCE_DIR}
    "-I$<JOIN:$<TARGET_PROPERTY:Boost::headers,INTERFACE_INCLUDE_DIRECTORIES>,;-I>"
    -MD -MT ${CMAKE_CURRENT_BINARY_DIR}/kernels.c -MF kernels.d ${CMAKE_CURRENT_SOURCE_DIR}/worker/kernels.cu -o kernels.ptx
  COMMAND ${CMAKE_COMMAND} -DPTX=kernels.ptx -P ${PROJECT_SOURCE_DIR}/cmake/lower-ptx-version.cmake
  COMMAND ${nvcc} -fatbin --no-compress -gencode=arch=compute_75,code=compute_75 ${gpus} kernels.ptx -o kernels.fatbin
  COMMAND ${BIN2C_PROGRAM} --const --type longlong --padd 0 --name warpsift_worker_kernels kernels.fatbin > kernels.c
  DEPENDS worker/kernels.cu ${PROJECT_SOURCE_DIR}/cmake/lower-ptx-version.cmake
  DEPFILE kernels.d
  COMMAND_EXPAND_LISTS)
add_library(warpsift_worker SHARED ${sources} ${CMAKE_CURRENT_BINARY_DIR}/kernels.c)
target_include_directories(warpsift_worker SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(warpsift_worker PRIVATE warpsift_search warpsift_reports ${LIBFUZZER_LIBRARY} Threads::Threads
  ${CMAKE_DL_LIBS})
# Debian's RapidCheck is built for programs, and fits in a shared library only if the C++ runtime is hidden in it too.
target_link_options(warpsift_worker PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL LINKER:--no-undefined)
set_target_properties(warpsift_worker PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${WARPSIFT_LIB_DIR})
warpsift_finds_libraries_in(warpsift_worker . cuda)

add_executable(warpsift-worker worker/main.cpp)
target_link_libraries(warpsift-worker PRIVATE warpsift_worker warpsift::abi)
set_target_properties(warpsift-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${WARPSIFT_LIB_DIR})
warpsift_finds_libraries_in(warpsift-worker .)
add_dependencies(warpsift warpsift-worker)
