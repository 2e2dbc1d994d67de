file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(warpsift_reports STATIC ${sources})
target_link_libraries(warpsift_reports PUBLIC warpsift_model)
