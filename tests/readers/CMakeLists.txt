if(NOT WARPSIFT_SANITIZE)
  return()
endif()

# The fuzzer writes archives too, which needs more of libarchive than the product links statically.
find_package(LibArchive REQUIRED)

# The readers are built again with coverage, and the linker takes these copies before those in the libraries.
file(GLOB readers CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/model/case.cpp
  ${PROJECT_SOURCE_DIR}/model/field.cpp
  ${PROJECT_SOURCE_DIR}/model/json.cpp
  ${PROJECT_SOURCE_DIR}/model/tensor_files/*.cpp
  ${PROJECT_SOURCE_DIR}/generators/*/*recipe.cpp
  ${PROJECT_SOURCE_DIR}/emulator/ptx/*.cpp)
add_library(covered_readers OBJECT ${readers})
target_link_libraries(covered_readers PRIVATE warpsift_model LibArchive::LibArchive)
target_compile_options(covered_readers PRIVATE -fsanitize-coverage=trace-pc)
warpsift_unify(covered_readers)

add_executable(fuzz-readers fuzz_readers.cpp coverage.cpp)
target_link_libraries(fuzz-readers PRIVATE covered_readers LibArchive::LibArchive warpsift_supervisor ${LIBFUZZER_LIBRARY})
target_link_options(fuzz-readers PRIVATE LINKER:--wrap=__sanitizer_cov_trace_pc LINKER:--allow-multiple-definition)
add_dependencies(fuzz-readers product)

add_library(ptx_seeds OBJECT ${PROJECT_SOURCE_DIR}/templates/kv.write.cu ../emulator/plugins/minimal.cu)
target_link_libraries(ptx_seeds PRIVATE warpsift::abi)
target_compile_options(ptx_seeds PRIVATE -lineinfo)
set_target_properties(ptx_seeds PROPERTIES CUDA_PTX_COMPILATION ON)
add_custom_command(TARGET fuzz-readers POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E make_directory ptx
  COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_OBJECTS:ptx_seeds> ptx
  COMMAND_EXPAND_LISTS)
add_dependencies(fuzz-readers ptx_seeds)

foreach(reader case tensor pickle ptx)
  add_test(NAME "libFuzzer finds nothing in the ${reader} reader"
    COMMAND fuzz-readers ${reader} ${reader} -seed=1 -runs=20000 -verbosity=0 -print_funcs=0)
endforeach()
