file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(warpsift_generators STATIC ${sources})
target_link_libraries(warpsift_generators PUBLIC warpsift_model)
target_compile_options(warpsift_generators PRIVATE $<$<CONFIG:Release>:-O3>)
