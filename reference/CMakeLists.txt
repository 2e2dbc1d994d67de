file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(warpsift_reference STATIC ${sources})
target_link_libraries(warpsift_reference PUBLIC warpsift_model)
target_compile_options(warpsift_reference PRIVATE $<$<CONFIG:Release>:-O3>)
