file(GLOB_RECURSE templates CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/templates
  templates/*.html templates/*.cuh templates/*.py templates/*.in)
set(entries "")
foreach(name IN LISTS templates)
  file(READ templates/${name} text)
  string(APPEND entries "\n{\"${name}\", R\"template(${text})template\"},")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS templates/${name})
endforeach()
configure_file(templates.cpp.in templates.cpp @ONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(warpsift_reports STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/templates.cpp)
target_link_libraries(warpsift_reports PUBLIC warpsift_model PRIVATE pugixml::shared)
# It runs once, at the end of a command, so it is built for compile time.
target_compile_options(warpsift_reports PRIVATE -O0)
