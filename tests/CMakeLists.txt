find_package(Catch2 REQUIRED)
include(Catch)

# Test bodies are built without optimisation and sanitizers, which would multiply their compile time. The code under
# test has both. Their flags are then the same in the default and the sanitized build, so ccache compiles them once.
function(warpsift_test_body target)
  target_compile_options(${target} PRIVATE -O0)
  set_target_properties(${target} PROPERTIES WARPSIFT_TEST_BODY ON)
endfunction()

if(Catch2_VERSION VERSION_LESS 3)
  add_library(warpsift_test_main STATIC main.cpp)
  target_link_libraries(warpsift_test_main PUBLIC Catch2::Catch2)
  warpsift_test_body(warpsift_test_main)
else()
  add_library(warpsift_test_main INTERFACE)
  target_link_libraries(warpsift_test_main INTERFACE Catch2::Catch2WithMain)
endif()

# warpsift_add_tests(NAME LIBRARY...) makes one Catch2 program of the *_test.cpp files under the calling folder.
function(warpsift_add_tests name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE warpsift_test_main ${ARGN})
  warpsift_test_body(${name})
  warpsift_unify(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  catch_discover_tests(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:" TIMEOUT 300)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
