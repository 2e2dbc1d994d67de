# The worker's library with a fixed allclose in place of the derived tolerances, for bench/tolerances.py.
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/harness/schema/*.cpp)
list(FILTER sources EXCLUDE REGEX "/tolerances\\.cpp$")
add_library(bench-allclose SHARED ${sources} ${CMAKE_CURRENT_SOURCE_DIR}/allclose.cpp $<TARGET_OBJECTS:warpsift_worker>)
foreach(property LINK_LIBRARIES LINK_OPTIONS BUILD_RPATH)
  get_target_property(value warpsift_worker ${property})
  set_target_properties(bench-allclose PROPERTIES ${property} "${value}")
endforeach()
set_target_properties(bench-allclose PROPERTIES OUTPUT_NAME warpsift_worker)
