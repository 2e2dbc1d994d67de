file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(warpsift_model STATIC ${sources})
target_link_libraries(warpsift_model PUBLIC warpsift::abi Boost::headers fmt::fmt nlohmann_json::nlohmann_json
  ${XXHASH_LIBRARY})
set_source_files_properties(tensor.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
