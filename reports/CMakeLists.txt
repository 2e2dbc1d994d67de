file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(warpsift_reports STATIC ${sources})
target_link_libraries(warpsift_reports PUBLIC warpsift_model PRIVATE pugixml::shared)
# It runs once, at the end of a command, so it is built for compile time.
target_compile_options(warpsift_reports PRIVATE -O0)
